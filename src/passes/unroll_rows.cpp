#include <algorithm>
#include <map>
#include <set>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int most_turns = 8;
constexpr int most_ops = 256;

/// Nothing unless the bounds are constant, and close.
std::optional<int> few_turns_of(const Function& kernel, const Op& loop) {
  const Value begin = kernel.operand(loop, 0);
  const Value end = kernel.operand(loop, 1);
  if (!kernel.constant(begin) || !kernel.constant(end) || kernel[end].range.low <= kernel[begin].range.high)
    return std::nullopt;
  const std::uint64_t turns =
      static_cast<std::uint64_t>(kernel[end].range.low) - static_cast<std::uint64_t>(kernel[begin].range.high);
  return turns <= most_turns ? std::optional(static_cast<int>(turns)) : std::nullopt;
}

bool is_light_loop_along_a_row(const Function& kernel, const Op& loop, int turns) {
  std::set<std::uint32_t> from_index{kernel[loop.regions[0]].arguments[0].index};
  const auto is_from_index = [&](Value value) { return from_index.contains(value.index); };
  const auto becomes_constant = [&](Value value) { return kernel.constant(value) || is_from_index(value); };
  int ops = 0;
  bool is_straight = true;
  bool walks_a_row = false;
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
  });
  return is_straight && walks_a_row && turns * ops <= most_ops;
}

using Turns = std::map<const Op*, int>;

class Unroller : public Rewriter {
 public:
  Unroller(const Function& kernel, const Turns& loops) : Rewriter(kernel), loops_(loops) {}

 private:
  void rewrite(const Op& op) override {
    if (!loops_.contains(&op)) return copy(op);
    const Values operands = map(source.operands(op));
    Values carried(operands.begin() + 2, operands.end());
    for (int turn = 0; turn < loops_.at(&op); ++turn) {
      bind(source[op.regions[0]].arguments[0], out.apply(Opcode::add, operands[0], turn));
      bind(source.carried(op), carried);
      carried = rewrite_region(op.regions[0]);
    }
    bind(op.results(), carried);
  }

  const Turns& loops_;
};

}  // namespace

std::optional<Function> unroll_rows(const Function& kernel) {
  Turns loops;
  for (const OpId id : kernel[Function::body].ops) {
    if (kernel[id].code != Opcode::parallel || LoopHints::unpack(kernel[id].immediate).cooperative) continue;
    kernel.walk(kernel[id].regions[0], [&](const Op& op) {
      const std::optional<int> turns = op.code == Opcode::for_ ? few_turns_of(kernel, op) : std::nullopt;
      if (turns && is_light_loop_along_a_row(kernel, op, *turns)) loops[&op] = *turns;
    });
  }
  if (loops.empty()) return std::nullopt;
  return Unroller(kernel, loops).run();
}

}  // namespace raddle::passes
