#include "passes/cpu/schedule.h"

#include <fmt/core.h>

#include "ir/cold_routines.h"
#include "ir/rewriter.h"
#include "passes/cost.h"
#include "passes/cpu/inner_loops.h"
#include "passes/cpu/refill_lanes.h"
#include "passes/cpu/vectoriser.h"
#include "passes/cpu/worker_loop.h"
#include "passes/loops.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int widest_vector_bytes = 64;

/// An iteration for each lane.
class GangScheduler : public Rewriter {
 public:
  GangScheduler(const Function& task, const Op& loop, const GangShape& shape, const Target& target)
      : Rewriter(task),
        shape_(shape),
        body_{loop.regions[0], shape.lane_axis},
        vectoriser_(task, {&body_, 1}, shape.width, target, out, [this](Value old) { return map(old); }) {
    for (Memory& memory : out.function().memories) {
      if (memory.space == Space::local) memory.layout.axes[0].digits[0].extent *= shape.width;
    }
  }

  /// Once run.
  [[nodiscard]] double iteration_cost() const { return vectoriser_.gang_cost(body_.region) / shape_.width; }
  [[nodiscard]] bool goes_by_lane(const Op& op) const { return vectoriser_.goes_by_lane(op); }
  [[nodiscard]] bool is_mostly_scalar() const {
    const double by_lane = estimate(source, body_.region, [&](const Op& op) {
      return op.code != Opcode::load && goes_by_lane(op) ? info(op.code).cost : 0;
    });
    return by_lane > 0.85 * iteration_cost();
  }

 private:
  void rewrite(const Op& op) override {
    if (op.code != Opcode::parallel) return copy(op);
    emit_worker_loop(out, map(source.operands(op)), shape_, estimate_cost(source, body_.region),
                     [&](const Values& indices, Value mask) { vectoriser_.emit_gang(body_, indices, mask); });
    vectoriser_.finish();
  }

  GangShape shape_;
  GangBody body_;
  Vectoriser vectoriser_;
};

/// An iteration at a time.
class ScalarScheduler : public Rewriter {
 public:
  ScalarScheduler(const Function& task, double iteration_cost, const Target& target)
      : Rewriter(task), iteration_cost_(iteration_cost), gang_(out, 1), atomics_(out, gang_, target.workers == 1) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::accumulate) {
      const Update update{op.memory, op.combiner, gang_.plain(map(source.operand(op, 1))), op.immediate,
                          map(source.operand(op, 0))};
      return atomics_.accumulate_at_one_address(update, gang_.all_on());
    }
    if (op.code != Opcode::parallel) return copy(op);
    const Values& arguments = source[op.regions[0]].arguments;
    emit_worker_loop(out, map(source.operands(op)), {.lane_axis = arguments.size() - 1}, iteration_cost_,
                     [&](const Values& indices, Value /*mask*/) {
                       bind(arguments, indices);
                       rewrite_ops(op.regions[0]);
                     });
    atomics_.flush_accumulators();
  }

  double iteration_cost_;
  Gang gang_;
  GangAtomics atomics_;
};

/// Notes the ops of a loop's body that `is_slow` picks.
void remark_on(const Function& task, const Op& loop, const std::function<bool(const Op&)>& is_slow, Remarks& remarks) {
  task.walk(loop.regions[0], [&](const Op& op) {
    if (!is_slow(op) || is_cold(op)) return;
    remarks.push_back({op.location, op.code == Opcode::load       ? "gather"
                                    : op.code == Opcode::store    ? "scatter"
                                    : op.code == Opcode::external ? "scalar call"
                                    : task[op.memory].per_worker  ? "scalar update of each thread's own copy"
                                                                  : "scalar atomic"});
  });
}

/// A light loop that draws tickets from a small table of counters, as in binning particles, would spend its time
/// passing their cache lines from core to core. One thread needs no atomics at all.
bool is_faster_alone(const Function& task, const Op& loop, int workers) {
  constexpr std::int64_t most_counters = 1 << 16;
  constexpr double cost_of_a_contended_atomic = 100;
  constexpr double cost_of_an_update = 4;
  constexpr double gain_from_lanes = 4;
  const RegionId body = loop.regions[0];
  double tickets = 0;
  for (const OpId id : task[body].ops) {
    const Op& op = task[id];
    if (op.code != Opcode::atomic || op.combiner != Opcode::add || !is_integer(task[op.memory].scalar)) continue;
    const bool is_small = task[op.memory].span_bound().value_or(most_counters + 1) <= most_counters;
    if (is_small && task[task.subscript(op)[0]].region == body) ++tickets;
  }
  if (tickets == 0 || workers == 1 || !obstacle_to_lanes(task, body).empty()) return false;
  const double rest =
      estimate(task, body, [](const Op& op) { return op.code == Opcode::atomic ? 0 : info(op.code).cost; });
  return ((rest / gain_from_lanes) + (tickets * cost_of_an_update)) * (workers - 1) <
         tickets * cost_of_a_contended_atomic;
}

/// Replaces the code of a loop that runs on lanes, if refilling them would pay.
void try_refilling(const Function& task, const Op& loop, const GangShape& shape, const Target& target,
                   Task& scheduled) {
  if (shape.lane_axis + 1 != loop.operand_count / 2) return;
  const std::optional<Function> refilled = refill_lanes(task, loop, shape.width, target.workers);
  if (!refilled) return;
  const Function lean = remove_dead_code(*refilled);
  const Op& gangs = *parallel_loop_of(lean);
  const GangShape one_gang{.lane_axis = shape.lane_axis + 1, .width = shape.width};
  scheduled.function = GangScheduler(lean, gangs, one_gang, target).run();
  scheduled.remarks.push_back({loop.location, "a lane that finishes takes another iteration"});
}

Task schedule_for(const Function& task, const Target& target) {
  InnerLoops scalar = vectorise_inner_loops(task, target);
  const Op* const parallel = parallel_loop_of(task);
  if (parallel == nullptr) return {std::move(scalar.function), {}, std::move(scalar.remarks)};
  const Op& loop = *parallel;
  const LoopHints hints = LoopHints::unpack(loop.immediate);
  const runtime::LaunchShape launch{.parallel = true, .max_threads = hints.max_threads};
  const double scalar_cost =
      estimate_cost(task, loop.regions[0]) - (scalar.saving / std::max(estimate_turns(task, loop), 1.0));

  // What lanes cost is best known by trying them.
  GangShape shape = choose_gang_shape(task, loop, target);
  while (shape.width > 1) {
    GangScheduler on_lanes(task, loop, shape, target);
    Function scheduled = on_lanes.run();
    if (hints.lanes == 0 && on_lanes.iteration_cost() >= scalar_cost) break;
    // 512-bit instructions slow the scalar ones around them, which is not repaid when those are most of the work.
    const bool is_widest = std::min(shape.width * 4, target.vector_bytes) >= widest_vector_bytes;
    if (hints.lanes == 0 && is_widest && on_lanes.is_mostly_scalar()) {
      shape.width /= 2;
      continue;
    }
    Remarks remarks{{loop.location, fmt::format("parallel loop, {} lanes wide", shape.width)}};
    remark_on(task, loop, [&](const Op& op) { return on_lanes.goes_by_lane(op); }, remarks);
    Task result{std::move(scheduled), launch, std::move(remarks)};
    try_refilling(task, loop, shape, target, result);
    return result;
  }
  const std::string_view choice = hints.lanes == 1 ? "as asked" : "more would be no faster";
  const std::string_view reason = shape.obstacle.empty() ? choice : shape.obstacle;
  scalar.remarks.push_back({loop.location, fmt::format("parallel loop, 1 lane wide: {}", reason)});
  remark_on(task, loop, [&](const Op& op) { return is_update_in_memory(task, op); }, scalar.remarks);
  return {ScalarScheduler(scalar.function, scalar_cost, target).run(), launch, std::move(scalar.remarks)};
}

}  // namespace

Task schedule_cpu(const Function& task, const Target& target) {
  const Op* const loop = parallel_loop_of(task);
  if (loop == nullptr || LoopHints::unpack(loop->immediate).max_threads != 0 ||
      !is_faster_alone(task, *loop, target.workers)) {
    return schedule_for(task, target);
  }
  Target alone = target;
  alone.workers = 1;
  Task scheduled = schedule_for(task, alone);
  scheduled.shape.max_threads = 1;
  scheduled.remarks.push_back({loop->location, "on one thread: more would contend for its counters"});
  return scheduled;
}

}  // namespace raddle::passes
