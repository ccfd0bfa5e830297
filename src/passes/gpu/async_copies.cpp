#include <algorithm>
#include <bit>
#include <unordered_map>

#include "ir/fold.h"
#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/gpu/blocks.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

constexpr int most_bytes = 16;
constexpr int least_bytes = 4;

class CopyFormer : public Rewriter {
 public:
  explicit CopyFormer(const Function& task) : Rewriter(task), uses_(count_uses(task)) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == begin_copy) return plan(op);
    if (op.code == end_copy) return;
    const auto found = runs_.find(&op);
    if (found == runs_.end()) return copy(op);
    if (!found->second.empty()) emit_run(found->second);
  }

  /// The load whose value the op only moves from device to shared memory, if it does that.
  [[nodiscard]] const Op* source_of(const Op& op) const {
    if (op.code != store || source[op.memory].space != Space::shared) return nullptr;
    const Op* loaded = source.match(source.operand(op, 0), load);
    const bool is_moved = loaded != nullptr && uses_[loaded->first_result] == 1;
    return is_moved && source[loaded->memory].space == Space::argument ? loaded : nullptr;
  }

  [[nodiscard]] bool follows(const Op& later, const Op& earlier) const {
    return later.memory == earlier.memory && source.subscript(later)[0] == source.subscript(earlier)[0] &&
           later.immediate == earlier.immediate + 1;
  }

  /// In bytes, up to 16.
  [[nodiscard]] std::int64_t alignment(const Op& access) const {
    const Memory& memory = source[access.memory];
    const std::int64_t size = byte_size(memory.scalar);
    const std::int64_t of_base = size << std::min(low_zeros(source, source.subscript(access)[0]), 4);
    const std::int64_t all = std::max<std::int64_t>(memory.alignment, size) | memory.byte_offset | of_base |
                             (access.immediate * size) | most_bytes;
    return all & -all;
  }

  void plan(const Op& begin) {
    // Ops are numbered in order, so this passes over everything in the copy.
    std::vector<const Op*> run;
    for (const Op* op = &begin; op->code != end_copy; ++op) {
      const Op* loaded = source_of(*op);
      if (loaded == nullptr || loaded < &begin) continue;
      if (!run.empty() && !(follows(*op, *run.back()) && follows(*loaded, *source_of(*run.back())))) {
        add_run(std::exchange(run, {}));
      }
      run.push_back(op);
    }
    add_run(run);
  }

  void add_run(std::span<const Op* const> stores) {
    while (!stores.empty()) {
      const std::int64_t size = byte_size(source[stores[0]->memory].scalar);
      const std::size_t count = std::min<std::size_t>(std::bit_floor(stores.size()), alignment(*stores[0]) / size);
      const auto piece = stores.first(count);
      stores = stores.subspan(count);
      if (std::ssize(piece) * size < least_bytes) continue;
      for (const Op* op : piece) runs_[op] = runs_[source_of(*op)] = {};
      runs_[piece.back()] = {piece.begin(), piece.end()};
    }
  }

  void emit_run(const std::vector<const Op*>& stores) {
    const Op& to = *stores[0];
    const Op& from = *source_of(to);
    const Memory& memory = source[from.memory];
    const std::int64_t size = byte_size(memory.scalar);
    const std::int64_t bytes = std::ssize(stores) * size;
    const Value offset = out.convert(out.convert(map(source.operand(from, 0)), Scalar::i64), Scalar::u64);
    const Value base = out.apply(add, {out.param(Scalar::u64, memory.slot), out.apply(mul, offset, size)});
    const Value address = out.apply(add, base, memory.byte_offset + (from.immediate * size));

    const Value is_aligned =
        alignment(from) >= bytes ? out.boolean(true) : out.apply(eq, out.apply(bit_and, address, bytes - 1), 0);
    const auto at_once = [&] {
      out.emit(copy_async, {}, std::array{out.integer(Scalar::i32, bytes), address, map(source.operand(to, 1))}, to);
      return Values{};
    };
    out.if_(is_aligned, at_once, [&] {
      for (const Op* op : stores) copy(*source_of(*op));
      for (const Op* op : stores) copy(*op);
      return Values{};
    });
  }

  std::vector<std::uint32_t> uses_;
  /// The loads and stores that are replaced. The last store of a run has all of its stores.
  std::unordered_map<const Op*, std::vector<const Op*>> runs_;
};

}  // namespace

Function form_async_copies(const Function& task) { return CopyFormer(task).run(); }

}  // namespace raddle::passes
