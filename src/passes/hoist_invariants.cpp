#include <algorithm>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

class Hoister : public Rewriter {
 public:
  explicit Hoister(const Function& function) : Rewriter(function), effects_(function) {}

 private:
  struct Loop {
    const Op* op;
    int depth;  ///< Of its region.
    /// Whether reaching the loop means reaching the current point of its body.
    bool is_sure_to_run;
  };

  void rewrite(const Op& op) override {
    if (op.is_loop() || op.code == Opcode::parallel) return rewrite_loop(op);
    if (op.code == Opcode::exit) loops_.back().is_sure_to_run = false;
    if (op.code != Opcode::load && info(op.code).effect != Effect::pure) return copy(op);
    const Builder::AtDepth hoisted(out, outermost_depth(op));
    copy(op);
  }

  [[nodiscard]] int outermost_depth(const Op& op) {
    int needed = 0;
    for (const Value operand : source.operands(op)) needed = std::max(needed, out.depth(map(operand)));
    const bool is_load = op.code == Opcode::load;
    const bool may_fault =
        is_load && !is_in_bounds(source[op.memory], out.range(map(source.operand(op, 0))), op.immediate);
    int depth = out.depth();
    for (auto loop = loops_.rbegin(); loop != loops_.rend() && loop->depth > needed; ++loop) {
      if (is_load && effects_.changes(*loop->op, effects_.class_of(op.memory))) break;
      if (may_fault && (loop->depth != depth || !loop->is_sure_to_run)) break;
      depth = loop->depth - 1;
    }
    return depth;
  }

  void rewrite_loop(const Op& op) {
    const Values operands = map(source.operands(op));
    const auto copy_loop = [&](bool is_sure_to_run) {
      loops_.push_back({&op, out.depth() + 1, is_sure_to_run});
      copy(op);
      loops_.pop_back();
      return map(op.results());
    };
    Value runs = out.boolean(true);
    for (std::size_t bound = 0; bound < operands.size() - op.result_count; bound += 2) {
      runs = out.apply(Opcode::bit_and, {runs, out.apply(Opcode::lt, {operands[bound], operands[bound + 1]})});
    }
    if (op.code != Opcode::for_ || !has_invariant_load_that_may_fault(op)) {
      copy_loop(out.function().constant(runs) == 1);
      return;
    }
    const Values initial(operands.begin() + 2, operands.end());
    bind(op.results(), out.if_(runs, [&] { return copy_loop(true); }, [&] { return Values(initial); }));
  }

  /// Such a load can leave the loop only if the loop is guarded, so that it is sure to run.
  [[nodiscard]] bool has_invariant_load_that_may_fault(const Op& loop) {
    const RegionId body = loop.regions[0];
    invariant_.resize(source.values.size());
    for (const OpId id : source[body].ops) {
      const Op& op = source[id];
      if (op.code == Opcode::exit) break;
      const bool is_load = op.code == Opcode::load && !effects_.changes(loop, effects_.class_of(op.memory));
      if (!is_load && info(op.code).effect != Effect::pure) continue;
      const std::span<const Value> operands = source.operands(op);
      invariant_[op.result().index] = std::ranges::all_of(
          operands, [&](Value operand) { return source[operand].region != body || invariant_[operand.index]; });
      if (is_load && invariant_[op.result().index] &&
          !is_in_bounds(source[op.memory], source[operands[0]].range, op.immediate)) {
        return true;
      }
    }
    return false;
  }

  Effects effects_;
  std::vector<Loop> loops_;
  std::vector<bool> invariant_;  ///< In the loop that directly holds the value.
};

}  // namespace

Function hoist_invariants(const Function& function) { return Hoister(function).run(); }

}  // namespace raddle::passes
