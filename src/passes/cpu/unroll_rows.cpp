#include "passes/cpu/unroll_rows.h"

#include <algorithm>
#include <set>

#include "ir/rewriter.h"
#include "passes/cost.h"
#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int most_turns = 8;
constexpr int most_ops = 256;

bool is_short_loop_along_a_row(const Function& kernel, const Op& loop) {
  const auto is_constant = [&](Value value) { return kernel.constant(value).has_value(); };
  if (loop.code != Opcode::for_ || !std::ranges::all_of(kernel.operands(loop).first(2), is_constant)) return false;
  const double turns = estimate_turns(kernel, loop);
  if (turns > most_turns) return false;

  std::set<std::uint32_t> from_index{kernel[loop.regions[0]].arguments[0].index};
  const auto is_from_index = [&](Value value) { return from_index.contains(value.index); };
  const auto becomes_constant = [&](Value value) { return is_constant(value) || is_from_index(value); };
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

class Unroller : public Rewriter {
 public:
  Unroller(const Function& kernel, const std::set<const Op*>& loops) : Rewriter(kernel), loops_(loops) {}

 private:
  void rewrite(const Op& op) override {
    if (!loops_.contains(&op)) return copy(op);
    const Values operands = map(source.operands(op));
    Values carried(operands.begin() + 2, operands.end());
    const auto turns = static_cast<int>(estimate_turns(source, op));
    for (int turn = 0; turn < turns; ++turn) {
      bind(source[op.regions[0]].arguments[0], out.apply(Opcode::add, operands[0], turn));
      bind(source.carried(op), carried);
      carried = rewrite_region(op.regions[0]);
    }
    bind(op.results(), carried);
  }

  const std::set<const Op*>& loops_;
};

}  // namespace

std::optional<Function> unroll_rows(const Function& kernel) {
  std::set<const Op*> loops;
  for (const OpId id : kernel[Function::body].ops) {
    if (kernel[id].code != Opcode::parallel || LoopHints::unpack(kernel[id].immediate).cooperative) continue;
    kernel.walk(kernel[id].regions[0], [&](const Op& op) {
      if (is_short_loop_along_a_row(kernel, op)) loops.insert(&op);
    });
  }
  if (loops.empty()) return std::nullopt;
  return Unroller(kernel, loops).run();
}

}  // namespace raddle::passes
