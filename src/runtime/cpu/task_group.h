#pragma once

#include <span>

#include "runtime/compiled_kernel.h"
#include "runtime/cpu/thread_pool.h"

namespace raddle::runtime::cpu {

/// Runs independent tasks with no barrier between them, so that those too small to fill the machine share it.
void run_group(ThreadPool& pool, std::span<const CompiledTask> tasks, const Bits* slots);

}  // namespace raddle::runtime::cpu
