#include "passes/gpu/widen_loads.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "ir/rewriter.h"
#include "passes/affine.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int turns = 4;
constexpr int max_cost = 64;
/// Enough for the scalars of a small matrix.
constexpr std::uint64_t max_step = 16;

class LoadWidener : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  struct Walk {
    std::int64_t step;
    Value first_offset;
  };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::for_ && find_walks(op)) return unroll(op);
    const auto found = walks_.find(&op);
    if (found == walks_.end()) return copy(op);
    Walk& walk = found->second;
    if (turn_ == 0) walk.first_offset = map(source.operand(op, 0));
    bind(op.result(), out.load(op.memory, {&walk.first_offset, 1}, op.immediate + (turn_ * walk.step)));
  }

  /// How far a load moves each turn, if that is a small constant and every fourth turn starts aligned.
  [[nodiscard]] std::optional<std::int64_t> step_of(const Op& load, RegionId body) const {
    const Memory& memory = source[load.memory];
    if (memory.alignment == 0 || byte_size(memory.scalar) > 4) return std::nullopt;
    const Value turn = source[body].arguments[0];
    const Affine offset = Affine::of(source, source.operand(load, 0));
    const std::uint64_t step = offset.step_along(source, turn).value_or(0);
    const auto stays_aligned = [&](const Affine::Term& term) {
      return term.value == turn || term.coefficient % turns == 0;
    };
    if (step == 0 || step > max_step || !std::ranges::all_of(offset.terms, stays_aligned)) return std::nullopt;
    return step;
  }

  bool find_walks(const Op& loop) {
    const RegionId body = loop.regions[0];
    const std::optional<Bits> begin = source.constant(source.operand(loop, 0));
    const bool is_long = source[source.operand(loop, 1)].range.high >= 4 * turns;
    if (begin != 0 || !is_long) return false;
    int cost = 0;
    std::unordered_map<const Op*, Walk> walks;
    for (const OpId id : source[body].ops) {
      const Op& op = source[id];
      cost += info(op.code).cost;
      if (op.code == Opcode::exit || op.regions[0] || cost > max_cost) return false;
      if (op.code != Opcode::load) continue;
      if (const std::optional<std::int64_t> step = step_of(op, body)) walks[&op] = {*step};
    }
    walks_ = std::move(walks);
    return !walks_.empty();
  }

  void unroll(const Op& loop) {
    const Values operands = map(source.operands(loop));
    const std::span<const Value> arguments = source[loop.regions[0]].arguments;
    const auto run_turn = [&](Value index, const Values& carried) {
      bind(arguments[0], index);
      bind(arguments.subspan(1), carried);
      return rewrite_region(loop.regions[0]);
    };
    const Value rounds = out.apply(Opcode::div, out.apply(Opcode::max, operands[1], 0), turns);
    const Values partial =
        out.for_(operands[0], rounds, {operands.begin() + 2, operands.end()}, [&](Value round, Values carried) {
          const Value first = out.apply(Opcode::mul, round, turns);
          for (turn_ = 0; turn_ < turns; ++turn_) carried = run_turn(out.apply(Opcode::add, first, turn_), carried);
          return carried;
        });
    walks_.clear();
    bind(loop.results(), out.for_(out.apply(Opcode::mul, rounds, turns), operands[1], partial, run_turn));
  }

  /// The loads of the loop being unrolled.
  std::unordered_map<const Op*, Walk> walks_;
  int turn_ = 0;
};

}  // namespace

Function widen_loads(const Function& task) { return LoadWidener(task).run(); }

}  // namespace raddle::passes
