#include <algorithm>
#include <array>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/passes.h"
#include "passes/repeats.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int max_wasted_cost = 16;

/// Whether each arm updates several variables that the other leaves alone, as in a step along one axis or another. A
/// GPU does that with a predicated instruction for each, and no selects.
bool has_separate_updates(const Function& function, const Op& branch) {
  const auto computes = [&](int arm, std::uint32_t result) {
    return function[function[branch.regions[arm]].yields[result]].region == branch.regions[arm];
  };
  std::array<int, 2> updates{};
  for (std::uint32_t result = 0; result < branch.result_count; ++result) {
    if (computes(0, result) != computes(1, result)) ++updates[computes(0, result) ? 0 : 1];
  }
  return std::ranges::min(updates) >= 2;
}

class Flattener : public Rewriter {
 public:
  Flattener(const Function& function, const Target& target)
      : Rewriter(function),
        on_gpu_(target.kind == Target::Kind::gpu),
        repeats_(find_repeats(function)),
        costs_(function.regions.size()),
        depths_(function.regions.size()) {
    measure(Function::body);
  }

 private:
  /// What running the op regardless of any condition costs: more than the limit if that is not safe.
  [[nodiscard]] int cost(const Op& op) const {
    if (op.code == Opcode::if_) {
      if (on_gpu_ && has_separate_updates(source, op)) return max_wasted_cost + 1;
      return costs_[op.regions[0].index] + costs_[op.regions[1].index];
    }
    const bool is_safe = op.code == Opcode::load
                             ? is_in_bounds(source[op.memory], source[source.operand(op, 0)].range, op.immediate)
                             : info(op.code).effect == Effect::pure;
    return is_safe ? info(op.code).cost : max_wasted_cost + 1;
  }

  void measure(RegionId region) {
    for (const OpId id : source[region].ops) {
      for (const RegionId inner : source[id].owned_regions()) measure(inner);
      if (repeats_[id.index]) continue;
      costs_[region.index] = std::min(costs_[region.index] + cost(source[id]), max_wasted_cost + 1);
    }
  }

  Values rewrite_region(RegionId region) override {
    depths_[region.index] = out.depth();
    return Rewriter::rewrite_region(region);
  }

  /// Ahead of its branch, the op serves for its repeat too.
  void hoist(const Op& op, int depth) {
    for (const Value operand : source.operands(op)) depth = std::max(depth, out.depth(map(operand)));
    const Builder::AtDepth hoisted(out, depth);
    copy(op);
  }

  void rewrite(const Op& op) override {
    if (const RegionId repeat = repeats_[&op - source.ops.data()]) return hoist(op, depths_[repeat.index]);
    if (op.code != Opcode::if_ || cost(op) > max_wasted_cost) return copy(op);
    const Values taken = rewrite_region(op.regions[0]);
    const Values skipped = rewrite_region(op.regions[1]);
    for (std::uint32_t number = 0; number < op.result_count; ++number) {
      bind(op.result(number), out.select(map(source.operand(op, 0)), taken[number], skipped[number]));
    }
  }

  bool on_gpu_;
  std::vector<RegionId> repeats_;
  std::vector<int> costs_;
  std::vector<int> depths_;  ///< In the new function, of each region that is being rewritten.
};

}  // namespace

Function flatten_branches(const Function& function, const Target& target) { return Flattener(function, target).run(); }

}  // namespace raddle::passes
