#include "autodiff/races.h"

#include <algorithm>
#include <cstddef>
#include <map>

#include "autodiff/transforms.h"
#include "ir/rewriter.h"
#include "passes/blocks/block_ops.h"
#include "passes/effects.h"

namespace raddle::autodiff {
namespace {

using namespace ir;
using enum Opcode;

constexpr std::uint32_t store_kind = 2;

std::uint32_t kind_of(const Op& op) {
  if (op.code != atomic) return op.code == load ? 1 : store_kind;
  return op.combiner == min ? 4 : op.combiner == max ? 8 : 16;
}

class Watcher : public Rewriter {
 public:
  Watcher(const Function& kernel, std::span<const Slot> arrays, std::vector<Watch>& watches)
      : Rewriter(kernel), arrays_(arrays), watches_(watches) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == parallel) add_watches(op);
    if (stamps_.contains(op.memory.index)) stamp(op);
    copy(op);
    if (op.code == parallel) stamps_.clear();
  }

  void add_watches(const Op& loop) {
    if (passes::runs_in_blocks(source, loop)) return;  // Barriers give its iterations an order.
    loop_ = &loop;
    std::map<std::uint32_t, std::uint32_t> kinds;
    std::map<std::uint32_t, LocationId> writes;
    source.walk(loop.regions[0], [&](const Op& op) {
      if (!op.memory || source[op.memory].space != Space::argument) return;
      kinds[op.memory.index] |= kind_of(op);
      if (passes::writes_memory(op)) writes[op.memory.index] = op.location;
    });
    for (const auto& [number, location] : writes) {
      const Memory& memory = source.memories[number];
      const auto array = std::ranges::find(arrays_, memory.slot);
      if (array == arrays_.end() || (std::has_single_bit(kinds[number]) && kinds[number] != store_kind)) continue;
      const std::vector<Layout::Axis> axes(memory.layout.axes.size() + 1, {.digits = {{dynamic, dynamic}}});
      stamps_[number] = add_argument(out, {.scalar = Scalar::u32, .layout = {axes}});
      watches_.push_back(
          {out.function().memories.back().slot, static_cast<std::size_t>(array - arrays_.begin()), location});
    }
  }

  Value iteration() {
    Value number = out.integer(Scalar::u32, 0);
    for (std::uint32_t bound = 0; const Value index : source[loop_->regions[0]].arguments) {
      const Value begin = map(source.operand(*loop_, bound++));
      const Value extent = out.convert(out.apply(sub, {map(source.operand(*loop_, bound++)), begin}), Scalar::u32);
      number = out.apply(add, {out.apply(mul, {number, extent}), out.convert(map(index), Scalar::u32)});
    }
    return number;
  }

  void stamp(const Op& op) {
    const MemoryId stamps = stamps_.at(op.memory.index);
    Values cell = map(source.subscript(op));
    Value is_inside = out.boolean(true);
    for (std::uint32_t axis = 0; axis < cell.size(); ++axis) {
      cell[axis] = out.apply(sub, out.convert(cell[axis], Scalar::i64), source[op.memory].layout.axes[axis].origin);
      const Value extent = out.param(Scalar::u64, out.function()[stamps].extent_slot(axis));
      is_inside = out.apply(bit_and, {is_inside, out.apply(lt, {out.convert(cell[axis], Scalar::u64), extent})});
    }
    out.if_(is_inside, [&] {
      cell.emplace_back();
      const auto update = [&](std::size_t offset, Opcode combiner, Value value) {
        cell.back() = out.integer(Scalar::i32, static_cast<std::int64_t>(offset / sizeof(std::uint32_t)));
        out.atomic(combiner, stamps, cell, value);
      };
      const auto widen = [&](std::size_t spread, Value value) {
        update(spread + offsetof(Visitors::Spread, highest), max, value);
        update(spread + offsetof(Visitors::Spread, not_lowest), max, out.apply(bit_not, {value}));
      };
      widen(offsetof(Visitors, iterations), iteration());
      update(offsetof(Visitors, kinds), bit_or, out.integer(Scalar::u32, kind_of(op)));
      if (op.code != store) return;
      widen(offsetof(Visitors, stored),
            out.bit_cast(out.convert(map(source.operand(op, 0)), Scalar::f32), Scalar::u32));
    });
  }

  std::span<const Slot> arrays_;
  std::vector<Watch>& watches_;
  const Op* loop_ = nullptr;
  std::map<std::uint32_t, MemoryId> stamps_;  ///< By watched memory.
};

}  // namespace

Function watch_for_races(const Function& kernel, std::span<const Slot> arrays, std::vector<Watch>& watches) {
  return Watcher(kernel, arrays, watches).run();
}

}  // namespace raddle::autodiff
