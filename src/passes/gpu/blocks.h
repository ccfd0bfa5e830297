// What a GPU needs done to a cooperative loop.
#pragma once

#include "passes/pipeline.h"

namespace raddle::passes {

/// Follows which lanes of a subgroup control flow keeps together. Where that is all of them, the code for fewer folds
/// away; and a target that must be told the members of a subgroup op is.
ir::Function name_members(const ir::Function& task, const Target& target);

/// Between `begin_copy` and `end_copy`, turns runs of loads from device memory, and their stores to shared memory, into
/// `copy_async`.
ir::Function form_async_copies(const ir::Function& task);

/// Deals the loop's blocks round the grid.
Task schedule_gpu_blocks(const ir::Function& task, const Target& target);

}  // namespace raddle::passes
