#include "algorithms/radix_pass.h"
#include "lang/notation.h"
#include "lib/statements.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;
using lang::Place;
using namespace lang::notation;

class ByThreads final : public RadixPass {
 public:
  [[nodiscard]] int tile_size() const override { return 1 << 16; }

  void count(const PassArguments& pass, const Expr& tiles) const override {
    for_each_tile(pass, tiles, [&](const Expr& tile, const Place& counters) {
      for_each_key(pass, tile, counters, [](const Expr& /*index*/, const Expr& /*earlier*/) {});
      lib::repeat(lib::int32(digit_count), [&](const Expr& digit) {
        pass.counts.at({digit * tiles + tile}).store(counters.element({&digit, 1}).load());
      });
    });
  }

  void move(const PassArguments& pass, const Expr& tiles) const override {
    for_each_tile(pass, tiles, [&](const Expr& tile, const Place& counters) {
      lib::repeat(lib::int32(digit_count), [&](const Expr& digit) {
        counters.element({&digit, 1}).store(pass.counts.at({digit * tiles + tile}).load());
      });
      for_each_key(pass, tile, counters, [&](const Expr& index, const Expr& earlier) {
        for (std::size_t k = 0; k < pass.from.size(); ++k)
          pass.to[k].at({earlier}).store(pass.from[k].at({index}).load());
      });
    });
  }

 private:
  template <class Body>
  static void for_each_tile(const PassArguments& pass, const Expr& tiles, const Body& body) {
    const lang::Range all{lib::int32(0), tiles};
    const Expr tile = lang::begin_for({&all, 1}, {.lanes = 1}).front();
    body(tile, lang::declare(lang::broadcast(like(pass.length, 0), Shape::vector(digit_count))));
    lang::end_loop();
  }

  /// Counts each key, and gives `visit` its counter's earlier value.
  template <class Visit>
  void for_each_key(const PassArguments& pass, const Expr& tile, const Place& counters, const Visit& visit) const {
    const Expr start = lang::cast(tile, pass.length.scalar()) * tile_size();
    lib::repeat(min(pass.length - start, tile_size()), [&](const Expr& turn) {
      const Expr digit = pass.digit_of(pass.from[0].at({start + turn}).load());
      visit(start + turn, counters.element({&digit, 1}).atomic(Opcode::add, like(pass.length, 1)));
    });
  }
};

}  // namespace

std::unique_ptr<RadixPass> pass_by_threads() { return std::make_unique<ByThreads>(); }

}  // namespace raddle::algorithms
