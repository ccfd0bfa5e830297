#include "passes/task_order.h"

#include <algorithm>
#include <set>

#include "passes/effects.h"
#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;

bool asks_to_overlap(const Function& task) {
  const Op* loop = parallel_loop_of(task);
  return loop != nullptr && LoopHints::unpack(loop->immediate).concurrent;
}

/// Names an alias class alike in all of a kernel's tasks, though each numbers its own memories.
using Storage = std::pair<Space, std::int64_t>;

Storage storage_of(const Memory& memory) {
  return {memory.space, memory.space == Space::argument ? memory.alias_group : memory.byte_offset};
}

struct Footprint {
  std::set<Storage> touched;
  std::set<Storage> written;
  bool may_write_anything = false;

  static Footprint of(const Function& task) {
    Footprint footprint;
    const auto note = [&](const Op& op) {
      footprint.may_write_anything |= is_opaque(task, op);
      if (!touches_memory(op) || task[op.memory].space == Space::local) return;
      footprint.touched.insert(storage_of(task[op.memory]));
      if (writes_memory(op)) footprint.written.insert(storage_of(task[op.memory]));
    };
    // A task holds every routine, whether or not it calls one.
    const std::vector<OpId>& ops = task[Function::body].ops;
    const auto is_routine = [&](OpId id) { return task[id].code == Opcode::routine; };
    const bool calls =
        std::ranges::any_of(ops, [&](OpId id) { return !is_routine(id) && task.holds(task[id], Opcode::call); });
    for (const OpId id : ops) {
      if (is_routine(id) && !calls) continue;
      note(task[id]);
      for (const RegionId region : task[id].owned_regions()) task.walk(region, note);
    }
    return footprint;
  }

  [[nodiscard]] bool conflicts_with(const Footprint& other) const {
    return may_write_anything || other.may_write_anything ||
           std::ranges::any_of(written, [&](Storage which) { return other.touched.contains(which); }) ||
           std::ranges::any_of(touched, [&](Storage which) { return other.written.contains(which); });
  }
};

}  // namespace

std::vector<TaskOrder> order_tasks(std::span<const Function> tasks) {
  std::vector<TaskOrder> orders(tasks.size(), TaskOrder::follows);
  if (std::ranges::none_of(tasks, asks_to_overlap)) return orders;
  Footprint group;
  for (std::size_t number = 0; number < tasks.size(); ++number) {
    Footprint own = Footprint::of(tasks[number]);
    if (number > 0 && asks_to_overlap(tasks[number])) {
      orders[number] = own.conflicts_with(group) ? TaskOrder::conflicts : TaskOrder::overlaps;
    }
    if (orders[number] != TaskOrder::overlaps) group = {};
    group.may_write_anything |= own.may_write_anything;
    group.touched.merge(own.touched);
    group.written.merge(own.written);
  }
  return orders;
}

void apply_order(TaskOrder order, Task& task) {
  if (order == TaskOrder::follows) return;
  task.shape.concurrent = order == TaskOrder::overlaps;
  task.remarks.push_back({task.location, task.shape.concurrent ? "concurrent with what comes before"
                                                               : "not concurrent: it shares memory that is written"});
}

}  // namespace raddle::passes
