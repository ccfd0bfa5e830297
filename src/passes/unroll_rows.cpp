#include <algorithm>
#include <map>
#include <set>

#include "ir/rewriter.h"
#include "passes/cpu/gang_shape.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int most_turns = 8;
constexpr int most_ops = 256;

/// The turns along each of a loop's last axes.
using Turns = std::vector<int>;

/// Nothing unless the bounds are constant, and close.
std::optional<int> few_turns_of(const Function& kernel, const Op& loop, std::size_t axis) {
  const Value begin = kernel.operand(loop, 2 * axis);
  const Value end = kernel.operand(loop, (2 * axis) + 1);
  if (!kernel.constant(begin) || !kernel.constant(end) || kernel[end].range.low <= kernel[begin].range.high)
    return std::nullopt;
  const std::uint64_t turns =
      static_cast<std::uint64_t>(kernel[end].range.low) - static_cast<std::uint64_t>(kernel[begin].range.high);
  return turns <= most_turns ? std::optional(static_cast<int>(turns)) : std::nullopt;
}

/// A parallel loop's last axes that are too short for lanes, if an earlier one is not.
Turns short_axes_of(const Function& kernel, const Op& loop) {
  Turns turns;
  for (std::size_t axis = loop.operand_count / 2; axis-- > 0;) {
    const std::optional<int> few = few_turns_of(kernel, loop, axis);
    if (!few || *few >= min_useful_extent) return turns;
    turns.insert(turns.begin(), *few);
  }
  return {};
}

/// What a loop does along its last axes.
struct Walk {
  bool is_light_and_along_a_row = false;
  /// Unrolled, it would update fixed cells, as a centroid does.
  bool sums_columns = false;
};

Walk walk_of(const Function& kernel, const Op& loop, const Turns& turns) {
  if (turns.empty()) return {};
  const std::size_t axes = loop.code == Opcode::parallel ? loop.operand_count / 2 : 1;
  std::set<std::uint32_t> from_index;
  for (std::size_t axis = axes - turns.size(); axis < axes; ++axis) {
    from_index.insert(kernel[loop.regions[0]].arguments[axis].index);
  }
  const auto is_from_index = [&](Value value) { return from_index.contains(value.index); };
  const auto becomes_constant = [&](Value value) { return kernel.constant(value) || is_from_index(value); };
  int ops = 0;
  bool is_straight = true;
  bool walks_a_row = false;
  bool sums_columns = false;
  kernel.walk(loop.regions[0], [&](const Op& op) {
    ++ops;
    is_straight &= !op.is_loop() && op.code != Opcode::exit;
    if (info(op.code).effect == Effect::pure && op.operand_count > 0 &&
        std::ranges::all_of(kernel.operands(op), becomes_constant)) {
      from_index.insert(op.result().index);
    }
    if (!touches_memory(op) || kernel[op.memory].space != Space::argument) return;
    const std::span<const Value> subscript = kernel.subscript(op);
    const auto last_varying = std::ranges::find_if_not(subscript.rbegin(), subscript.rend(), becomes_constant);
    walks_a_row |= last_varying != subscript.rend() && std::any_of(subscript.rbegin(), last_varying, is_from_index);
    sums_columns |=
        op.code == Opcode::atomic && last_varying == subscript.rend() && std::ranges::any_of(subscript, is_from_index);
  });
  for (const int count : turns) ops = std::min(ops, most_ops + 1) * count;
  return {is_straight && walks_a_row && ops <= most_ops, sums_columns};
}

using Loops = std::map<const Op*, Turns>;

class Unroller : public Rewriter {
 public:
  Unroller(const Function& kernel, const Loops& loops) : Rewriter(kernel), loops_(loops) {}

 private:
  void rewrite(const Op& op) override {
    if (!loops_.contains(&op)) return copy(op);
    if (op.code == Opcode::parallel) return drop_last_axes(op);
    const Values operands = map(source.operands(op));
    Values carried(operands.begin() + 2, operands.end());
    for (int turn = 0; turn < loops_.at(&op)[0]; ++turn) {
      bind(source[op.regions[0]].arguments[0], out.apply(Opcode::add, operands[0], turn));
      bind(source.carried(op), carried);
      carried = rewrite_region(op.regions[0]);
    }
    bind(op.results(), carried);
  }

  void drop_last_axes(const Op& loop) {
    const Turns& turns = loops_.at(&loop);
    const Values kept = map(source.operands(loop).first(loop.operand_count - (2 * turns.size())));
    out.parallel(kept, LoopHints::unpack(loop.immediate), [&](const Values& indices) {
      bind(std::span(source[loop.regions[0]].arguments).first(indices.size()), indices);
      unroll_axes(loop, indices.size(), turns);
    });
  }

  void unroll_axes(const Op& loop, std::size_t axis, std::span<const int> turns) {
    if (turns.empty()) return rewrite_ops(loop.regions[0]);
    for (int turn = 0; turn < turns[0]; ++turn) {
      bind(source[loop.regions[0]].arguments[axis], out.apply(Opcode::add, map(source.operand(loop, 2 * axis)), turn));
      unroll_axes(loop, axis + 1, turns.subspan(1));
    }
  }

  const Loops& loops_;
};

}  // namespace

std::optional<Function> unroll_rows(const Function& kernel, const Target& target) {
  Loops loops;
  for (const OpId id : kernel[Function::body].ops) {
    const Op& parallel = kernel[id];
    if (parallel.code != Opcode::parallel) continue;
    const LoopHints hints = LoopHints::unpack(parallel.immediate);
    if (hints.cooperative) continue;
    const Turns short_axes = short_axes_of(kernel, parallel);
    const Walk walk = walk_of(kernel, parallel, short_axes);
    // A GPU's threads run along short rows as well as long ones.
    const bool gains = target.kind == Target::Kind::cpu ? hints.lanes == 0 : walk.sums_columns;
    if (walk.is_light_and_along_a_row && gains) loops[&parallel] = short_axes;
    kernel.walk(parallel.regions[0], [&](const Op& op) {
      const std::optional<int> turns = op.code == Opcode::for_ ? few_turns_of(kernel, op, 0) : std::nullopt;
      if (turns && walk_of(kernel, op, {*turns}).is_light_and_along_a_row) loops[&op] = {*turns};
    });
  }
  if (loops.empty()) return std::nullopt;
  return Unroller(kernel, loops).run();
}

}  // namespace raddle::passes
