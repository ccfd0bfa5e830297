// Some drivers give a thread little memory of its own. Larger local arrays go in the launch's frame, interleaved so
// that a subgroup's accesses coalesce, and the grid is kept small enough for each thread to have its share.
#pragma once

#include "passes/pipeline.h"

namespace raddle::passes {

/// What CUDA allows a thread, and so the limit on any GPU.
inline constexpr std::int64_t max_gpu_local_bytes = 500 << 10;

/// If so, the task must be scheduled to stride over a grid of any size.
bool must_spill_locals(const ir::Function& task, const Target& target);

/// Takes the frame from `first_byte` on, enlarging it if need be, and limits the task's threads.
ir::Function spill_locals(const ir::Function& scheduled, const Target& target, runtime::LaunchShape& shape,
                          std::int64_t first_byte, Lowered& kernel);

}  // namespace raddle::passes
