#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "passes/pipeline.h"

namespace raddle::passes {

enum class TaskOrder : std::uint8_t {
  follows,
  overlaps,   ///< It may run beside the task before, and all that that one may run beside.
  conflicts,  ///< It asked to overlap, but must follow.
};

/// A loop that asks to be concurrent is, unless it writes what those tasks touch, or touches what they write.
std::vector<TaskOrder> order_tasks(std::span<const ir::Function> tasks);
/// Tells the runtime and the user.
void apply_order(TaskOrder order, Task& task);

}  // namespace raddle::passes
