// A cooperative loop on the CPU. One worker runs a whole block: barriers cut its body into loops over the threads, and
// those run on SIMD lanes, with a subgroup for a gang.
#pragma once

#include <vector>

#include "passes/pipeline.h"

namespace raddle::passes {

struct SplitBlocks {
  /// Its parallel loop is over blocks alone. What outlives a loop over threads is in shared memory.
  ir::Function task;
  std::vector<ir::RegionId> thread_loops;
};

/// The task's barriers must be converged.
SplitBlocks split_at_barriers(const ir::Function& task);

Task schedule_cpu_blocks(const ir::Function& task, const Target& target);

}  // namespace raddle::passes
