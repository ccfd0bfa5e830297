#pragma once

#include "passes/pipeline.h"

namespace raddle::passes {

/// Maps a task's parallel loop, if it has one, to a grid of threads, and turns each `accumulate` into whatever causes
/// the fewest atomics on device memory.
Task schedule_gpu(const ir::Function& task, const Target& target);

}  // namespace raddle::passes
