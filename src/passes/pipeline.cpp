#include "passes/pipeline.h"

#include <algorithm>
#include <utility>

#include "passes/blocks/block_ops.h"
#include "passes/blocks/blocks.h"
#include "passes/cost.h"
#include "passes/cpu/blocks.h"
#include "passes/cpu/cache_hints.h"
#include "passes/cpu/gather_stencils.h"
#include "passes/cpu/keep_rows.h"
#include "passes/cpu/privatise.h"
#include "passes/cpu/schedule.h"
#include "passes/drop_marks.h"
#include "passes/gpu/blocks.h"
#include "passes/gpu/schedule.h"
#include "passes/gpu/spill_locals.h"
#include "passes/passes.h"
#include "passes/task_order.h"
#include "runtime/interrupt.h"

namespace raddle::passes {
namespace {

Task schedule(const ir::Function& task, const Target& target) {
  const bool on_cpu = target.kind == Target::Kind::cpu;
  if (block_loop(task) != nullptr)
    return on_cpu ? schedule_cpu_blocks(task, target) : schedule_gpu_blocks(task, target);
  return on_cpu ? schedule_cpu(task, target) : schedule_gpu(task, target);
}

}  // namespace

Lowered lower(const ir::Function& kernel, const Target& target, const Observer& observe) {
  const bool on_cpu = target.kind == Target::Kind::cpu;
  ir::Function code;
  const auto step = [&](std::string_view pass, ir::Function result) {
    runtime::check_interrupt();
    if (observe) observe(pass, result);
    code = std::move(result);
  };

  step("promote_locals", has_marks(kernel) ? promote_locals(drop_marks(kernel)) : promote_locals(kernel));
  step("remove_dead_code", remove_dead_code(code));
  if (has_blocks(code)) step("form_blocks", form_blocks(code, target));
  step("fuse_loops", fuse_loops(code));
  step("sink_atomics", sink_atomics(code));
  if (auto unrolled = unroll_rows(code, target)) {
    step("unroll_rows", std::move(*unrolled));
    step("sink_atomics", sink_atomics(code));  // Each cell of a row now has an update of its own.
  }
  if (auto gathered = on_cpu ? gather_stencils(code) : std::nullopt) step("gather_stencils", std::move(*gathered));
  step("classify_atomics", classify_atomics(code, target));
  if (auto carried = carry_cells(code)) step("carry_cells", std::move(*carried));
  if (auto carried = carry_recurrences(code)) step("carry_recurrences", std::move(*carried));
  step("lower_layouts", lower_layouts(code));
  step("forward_memory", forward_memory(code));
  step("remove_dead_code", remove_dead_code(code));
  step("flatten_branches", flatten_branches(code, target));
  if (auto squared = compare_squares(code)) step("compare_squares", std::move(*squared));
  if (on_cpu) step("privatise_scatters", privatise_scatters(code, target));
  if (auto kept = on_cpu ? keep_rows(code, target) : std::nullopt) step("keep_rows", std::move(*kept));

  SplitKernel split = split_tasks(code);
  Lowered lowered{.frame_bytes = split.frame_bytes, .frame_slot = kernel.slot_count};
  const std::vector<TaskOrder> orders = order_tasks(split.tasks);
  for (ir::Function& unscheduled : split.tasks) {
    step("split_tasks", std::move(unscheduled));
    step("hoist_invariants", hoist_invariants(code));
    step("legalise_reals", legalise_reals(code, target));
    step("remove_dead_code", remove_dead_code(code));
    if (block_loop(code) != nullptr) {
      if (!on_cpu) step("form_async_copies", form_async_copies(code));
      step("converge_barriers", converge_barriers(code));
      if (!on_cpu) step("name_members", name_members(code, target));
    }
    Task task = schedule(code, target);
    const std::vector<ir::OpId>& ops = code[ir::Function::body].ops;
    if (!ops.empty()) task.location = code[ops.back()].location;
    apply_order(orders[lowered.tasks.size()], task);
    for (const ir::OpId id : ops) {
      if (code[id].is_loop()) task.remarks.push_back({code[id].location, "serial loop, on one thread"});
    }
    const bool spills = must_spill_locals(code, target);
    step("schedule", std::move(task.function));
    if (spills) step("spill_locals", spill_locals(code, target, task.shape, split.frame_bytes, lowered));
    step("legalise", legalise(code, target));
    step("forward_memory", forward_memory(code));
    step("hoist_invariants", hoist_invariants(code));
    step("remove_dead_code", remove_dead_code(code));
    if (on_cpu) step("add_cache_hints", add_cache_hints(code, target));
    lowered.call_bytes = std::max(lowered.call_bytes, largest_call_frame(code));
    task.function = std::exchange(code, {});
    lowered.tasks.push_back(std::move(task));
  }
  return lowered;
}

}  // namespace raddle::passes
