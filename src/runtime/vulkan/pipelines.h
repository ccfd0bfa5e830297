#pragma once

#include <cstdint>
#include <vector>

#include "runtime/compiled_kernel.h"
#include "runtime/vulkan/backend.h"
#include "runtime/vulkan/gpu.h"

namespace raddle::runtime::vulkan {

/// A task that the driver has compiled. Its SPIR-V is gone.
struct LoadedTask : CompiledTask {
  Owned<VkPipeline> pipeline;
  std::int64_t resident_blocks = 1;
};

/// The driver takes longer than all of our own compiling, so it is given the tasks side by side, and its results are
/// kept in the store.
std::vector<LoadedTask> load_tasks(const Gpu& gpu, std::vector<CompiledTask> tasks, const PipelineStore& store,
                                   Address loop_probe);

}  // namespace raddle::runtime::vulkan
