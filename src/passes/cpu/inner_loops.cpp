#include "passes/cpu/inner_loops.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "ir/rewriter.h"
#include "passes/accumulators.h"
#include "passes/cost.h"
#include "passes/cpu/vectoriser.h"
#include "passes/formulae.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Follows a loop's carried values through its body. Each must only be combined, by one operation, with values that
/// depend on none of them; a branch or a select may choose among its partial results.
class ReductionFinder {
 public:
  ReductionFinder(const Function& function, const Op& loop) : function_(function), combiners_(loop.result_count) {
    for (std::size_t slot = 0; slot < loop.result_count; ++slot) slots_[function.carried(loop)[slot].index] = slot;
    function.walk(loop.regions[0], [&](const Op& op) { holds_ &= !op.is_loop() && op.code != Opcode::exit; });
    if (holds_) visit(loop.regions[0]);
    for (std::size_t slot = 0; slot < loop.result_count; ++slot) {
      const Value next = function[loop.regions[0]].yields[slot];
      holds_ &= slot_of(next) == slot && combiners_[slot] &&
                can_reorder(function, *combiners_[slot], function.type(next).scalar);
    }
  }

  /// The combiner of each carried value; empty if the loop is not a reduction.
  [[nodiscard]] std::vector<Opcode> combiners() const {
    std::vector<Opcode> all;
    for (const std::optional<Opcode>& combiner : combiners_) {
      if (holds_ && combiner) all.push_back(*combiner);
    }
    return all;
  }

 private:
  using Slot = std::optional<std::size_t>;

  [[nodiscard]] Slot slot_of(Value value) const {
    const auto found = slots_.find(value.index);
    return found == slots_.end() ? Slot{} : found->second;
  }

  void join(Value result, Value a, Value b) {
    holds_ &= slot_of(a) == slot_of(b);
    if (const Slot slot = slot_of(a)) slots_[result.index] = *slot;
  }

  void visit(RegionId region) {
    for (const OpId id : function_[region].ops) {
      const Op& op = function_[id];
      std::span<const Value> others = function_.operands(op);
      if (op.code == Opcode::if_) {
        for (const RegionId branch : op.owned_regions()) visit(branch);
        for (std::uint32_t k = 0; k < op.result_count; ++k) {
          join(op.result(k), function_[op.regions[0]].yields[k], function_[op.regions[1]].yields[k]);
        }
      } else if (op.code == Opcode::select) {
        join(op.result(), others[1], others[2]);
        others = others.first(1);
      } else if (is_combiner(op.code) || op.code == Opcode::sub) {
        const bool on_right = op.code != Opcode::sub && slot_of(others[1]);
        if (const Slot slot = slot_of(others[on_right ? 1 : 0])) {
          const Opcode combiner = op.code == Opcode::sub ? Opcode::add : op.code;
          holds_ &= combiners_[*slot].value_or(combiner) == combiner;
          combiners_[*slot] = combiner;
          slots_[op.result().index] = *slot;
        }
        others = others.subspan(on_right ? 0 : 1, 1);
      } else {
        holds_ &= op.code == Opcode::load ? function_[op.memory].space != Space::local : is_lanewise(op.code);
      }
      holds_ &= std::ranges::none_of(others, [&](Value operand) { return slot_of(operand).has_value(); });
    }
  }

  const Function& function_;
  std::unordered_map<std::uint32_t, std::size_t> slots_;
  std::vector<std::optional<Opcode>> combiners_;
  bool holds_ = true;
};

using Reductions = std::map<const Op*, std::vector<Opcode>>;

class InnerLoopRewriter : public Rewriter {
 public:
  InnerLoopRewriter(const Function& task, const Reductions& reductions, std::span<const GangBody> bodies, int width,
                    const Target& target)
      : Rewriter(task),
        reductions_(reductions),
        width_(width),
        vectoriser_(task, bodies, width, target, out, [this](Value old) { return map(old); }) {}

  /// Once run.
  [[nodiscard]] double saving() const {
    return estimate(source, Function::body, [&](const Op& op) {
      if (!reductions_.contains(&op)) return 0.0;
      // On the short, ragged rows of a sparse matrix, a gather and a reduction measure slower than scalar code.
      if (vectoriser_.goes_by_lane(op.regions[0])) return -HUGE_VAL;
      const double turns = estimate_turns(source, op);
      const double on_lanes = ((turns / width_) + 1) * vectoriser_.gang_cost(op.regions[0]);
      return (turns * estimate_cost(source, op.regions[0])) - on_lanes - (op.result_count * info(Opcode::reduce).cost);
    });
  }

 private:
  void rewrite(const Op& op) override {
    using enum Opcode;
    const auto found = reductions_.find(&op);
    if (found == reductions_.end()) return copy(op);
    const std::vector<Opcode>& combiners = found->second;
    const Values operands = map(source.operands(op));
    const Scalar type = out.type(operands[0]).scalar;
    const Value extent = extent_between(out, operands[0], operands[1]);
    const Value gangs = out.convert(out.apply(div, out.apply(add, extent, width_ - 1), width_), type);

    Values identities;
    for (std::size_t k = 0; k < combiners.size(); ++k) {
      const Scalar scalar = out.type(operands[2 + k]).scalar;
      identities.push_back(out.constant({scalar, width_}, identity(combiners[k], scalar)));
    }
    const Values partials = out.for_(out.integer(type, 0), gangs, identities, [&](Value gang, const Values& so_far) {
      const Value mask =
          first_lanes(out, out.apply(sub, {extent, out.apply(mul, out.convert(gang, Scalar::i64), width_)}), width_);
      Values arguments{out.apply(add, {operands[0], out.apply(mul, gang, width_)})};
      arguments.insert(arguments.end(), so_far.begin(), so_far.end());
      Values next = vectoriser_.emit_gang({op.regions[0], 0}, arguments, mask);
      for (std::size_t k = 0; k < next.size(); ++k) next[k] = out.select(mask, next[k], so_far[k]);
      return next;
    });
    for (std::uint32_t k = 0; k < op.result_count; ++k) {
      bind(op.result(k), out.apply(combiners[k], {operands[2 + k], out.reduce(combiners[k], partials[k])}));
    }
  }

  const Reductions& reductions_;
  int width_;
  Vectoriser vectoriser_;
};

}  // namespace

InnerLoops vectorise_inner_loops(const Function& task, const Target& target) {
  const int width = target.vector_bytes / 4;
  Reductions reductions;
  std::vector<GangBody> bodies;
  task.walk(Function::body, [&](const Op& op) {
    if (op.code != Opcode::for_ || width == 0 || estimate_turns(task, op) < width) return;
    std::vector<Opcode> combiners = ReductionFinder(task, op).combiners();
    if (combiners.empty()) return;
    reductions[&op] = std::move(combiners);
    bodies.push_back({op.regions[0], 0});
  });
  if (bodies.empty()) return {task};
  InnerLoopRewriter rewriter(task, reductions, bodies, width, target);
  Function vectorised = rewriter.run();
  if (rewriter.saving() <= 0) return {task};
  Remarks remarks;
  for (const auto& entry : reductions) {
    remarks.push_back({entry.first->location, "this loop's turns run on " + std::to_string(width) + " lanes"});
  }
  return {std::move(vectorised), rewriter.saving(), std::move(remarks)};
}

}  // namespace raddle::passes
