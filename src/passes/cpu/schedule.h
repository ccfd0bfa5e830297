#pragma once

#include "passes/pipeline.h"

namespace raddle::passes {

/// Turns a task's parallel loop, if it has one, into the loop that each worker runs: claim some gangs of iterations,
/// and run each gang on SIMD lanes.
Task schedule_cpu(const ir::Function& task, const Target& target);

}  // namespace raddle::passes
