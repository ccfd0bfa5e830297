#include "passes/cpu/refill_plan.h"

#include <algorithm>

#include "passes/cost.h"
#include "passes/divergence.h"
#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;
using Run = RefillPlan::Run;

// Taking the lanes through their stages costs about 200, and gains nothing if the loop is short.
constexpr double lightest_outer_turn = 2000;
constexpr double fewest_outer_turns = 5;
constexpr double lightest_inner_turn = 20;
/// The prologue and epilogue will run at almost every turn of the outer loop, for the few lanes that need them.
constexpr double largest_share_of_refilling = 0.25;
constexpr double largest_share_of_head = 0.1;

class Planner {
 public:
  Planner(const Function& task, const Op& loop)
      : task_(task), body_{loop.regions[0], (loop.operand_count / 2) - 1}, divergence_(task, {&body_, 1}) {}

  std::optional<RefillPlan> plan(int width) {
    RefillPlan plan{.outer = heaviest_divergent_loop(body_.region)};
    if (plan.outer == nullptr || estimate_turns(task_, *plan.outer) < fewest_outer_turns) return std::nullopt;
    const RegionId turn = plan.outer->regions[0];
    const double turn_cost = estimate_cost(task_, turn);
    cut_at(body_.region, plan.outer, plan.prologue, plan.epilogue);
    const double refilling = cost(plan.prologue, width) + cost(plan.epilogue, width);
    if (turn_cost < lightest_outer_turn || refilling > largest_share_of_refilling * turn_cost) return std::nullopt;

    const Op* inner = heaviest_divergent_loop(turn);
    if (inner != nullptr && 2 * cost({inner}) > turn_cost &&
        estimate_cost(task_, inner->regions[0]) >= lightest_inner_turn) {
      plan.inner = inner;
      cut_at(turn, inner, plan.head, plan.tail);
    } else {
      double so_far = 0;
      for (const OpId id : task_[turn].ops) {
        so_far += cost({&task_[id]});
        (so_far <= largest_share_of_head * turn_cost ? plan.head : plan.tail).push_back(&task_[id]);
      }
    }
    return would_add_gathers(plan) ? std::nullopt : std::optional(plan);
  }

 private:
  /// Each access of an argument counts `access_width` times.
  [[nodiscard]] double cost(const Run& run, int access_width = 1) const {
    const auto weigh = [&](const Op& op) {
      const bool scatters = touches_memory(op) && task_[op.memory].space != Space::local;
      return info(op.code).cost * (scatters ? access_width : 1);
    };
    double total = 0;
    for (const Op* op : run) {
      total += weigh(*op);
      if (is_seldom_taken(task_, *op)) continue;
      const double turns = op->is_loop() ? estimate_turns(task_, *op) : 1;
      for (const RegionId region : op->owned_regions()) total += turns * estimate(task_, region, weigh);
    }
    return total;
  }

  [[nodiscard]] const Op* heaviest_divergent_loop(RegionId region) const {
    const Op* heaviest = nullptr;
    double most = 0;
    for (const OpId id : task_[region].ops) {
      const Op& op = task_[id];
      if (!op.is_loop() || !divergence_.diverges(op)) continue;
      if (const double its = cost({&op}); its > most) std::tie(heaviest, most) = std::pair(&op, its);
    }
    return heaviest;
  }

  void cut_at(RegionId region, const Op* middle, Run& before, Run& after) const {
    Run* run = &before;
    for (const OpId id : task_[region].ops) {
      if (&task_[id] == middle) {
        run = &after;
      } else {
        run->push_back(&task_[id]);
      }
    }
  }

  /// Lanes will no longer be at neighbouring iterations, nor at the same turn. That matters to an address which is now
  /// uniform or strided because they are.
  [[nodiscard]] bool would_add_gathers(const RefillPlan& plan) const {
    enum class Pattern : std::uint8_t { unaffected, regular, scattered };
    std::vector<Pattern> patterns(task_.values.size());
    const auto set = [&](Value value, Pattern if_uniform) {
      patterns[value.index] = divergence_.varies(value) ? Pattern::scattered : if_uniform;
    };
    patterns[task_[body_.region].arguments.back().index] = Pattern::regular;
    task_.walk(body_.region, [&](const Op& op) {
      Pattern most = Pattern::unaffected;
      for (const Value operand : task_.operands(op)) most = std::max(most, patterns[operand.index]);
      if (&op == plan.outer || &op == plan.inner) most = Pattern::regular;
      for (const RegionId region : op.owned_regions()) {
        for (const Value argument : task_[region].arguments) set(argument, most);
      }
      for (const Value result : op.results()) {
        const bool is_index_arithmetic = info(op.code).effect == Effect::pure && is_integer(task_.type(result).scalar);
        is_index_arithmetic ? void(patterns[result.index] = most) : set(result, most);
      }
    });
    bool found = false;
    task_.walk(plan.outer->regions[0], [&](const Op& op) {
      found |= touches_memory(op) && patterns[task_.subscript(op)[0].index] == Pattern::regular;
    });
    return found;
  }

  const Function& task_;
  GangBody body_;
  Divergence divergence_;
};

}  // namespace

std::optional<RefillPlan> plan_refill(const Function& task, const Op& loop, int width) {
  return Planner(task, loop).plan(width);
}

}  // namespace raddle::passes
