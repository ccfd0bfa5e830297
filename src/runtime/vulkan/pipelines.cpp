#include "runtime/vulkan/pipelines.h"

#include <fmt/core.h>

#include <algorithm>

#include "raddle/core/error.h"
#include "runtime/side_by_side.h"
#include "runtime/vulkan/arguments.h"

namespace raddle::runtime::vulkan {
namespace {

/// How deep the selections and loops of a SPIR-V module nest.
std::size_t nesting(std::span<const std::uint32_t> words) {
  constexpr std::size_t header = 5;
  enum : std::uint8_t { loop_merge = 246, selection_merge = 247, label = 248 };
  std::vector<std::uint32_t> merges;
  std::size_t deepest = 0;
  for (std::size_t at = header; at < words.size(); at += words[at] >> 16) {
    const std::uint32_t op = words[at] & 0xffff;
    if (op == loop_merge || op == selection_merge) merges.push_back(words[at + 1]);
    if (op == label && !merges.empty() && merges.back() == words[at + 1]) merges.pop_back();
    deepest = std::max(deepest, merges.size());
  }
  return deepest;
}

Owned<VkPipeline> make_pipeline(const Gpu& gpu, const CompiledTask& task, VkPipelineCache cache, Address loop_probe) {
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = task.code.size(),
                                      .pCode = reinterpret_cast<const std::uint32_t*>(task.code.data())};
  if (const auto limit = gpu.adapter.max_nesting; limit && nesting({code.pCode, code.codeSize / 4}) > *limit) {
    throw Error(
        ErrorKind::device,
        fmt::format("this Vulkan driver cannot nest control flow more than {} deep, counting each early exit", *limit));
  }
  const auto module =
      gpu.make<VkShaderModule>(gpu.vkCreateShaderModule, gpu.vkDestroyShaderModule, code, "load a kernel");

  const int subgroup = gpu.adapter.capabilities.subgroup_size;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pin{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<std::uint32_t>(subgroup)};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = "main"},
                                   .layout = gpu.layout};
  if (gpu.adapter.pins_subgroups) {
    info.stage.pNext = &pin;
    if (task.shape.block_size % subgroup == 0) {
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
  }
  const VkSpecializationMapEntry constant{LoopProbe::constant_id, 0, sizeof loop_probe};
  const VkSpecializationInfo constants{1, &constant, sizeof loop_probe, &loop_probe};
  if (loop_probe != 0) info.stage.pSpecializationInfo = &constants;
  VkPipeline handle = nullptr;
  const VkResult result = gpu.vkCreateComputePipelines(gpu.device, cache, 1, &info, nullptr, &handle);
  Owned<VkPipeline> pipeline(handle, {gpu.device, gpu.vkDestroyPipeline});
  gpu.check(result, "compile a kernel");
  return pipeline;
}

/// Empty if the driver keeps nothing.
std::string contents(const Gpu& gpu, VkPipelineCache cache) {
  std::size_t size = 0;
  gpu.check(gpu.vkGetPipelineCacheData(gpu.device, cache, &size, nullptr), "save a kernel");
  if (size <= sizeof(VkPipelineCacheHeaderVersionOne)) return {};
  std::string bytes(size, 0);
  gpu.check(gpu.vkGetPipelineCacheData(gpu.device, cache, &size, bytes.data()), "save a kernel");
  return bytes;
}

std::int64_t resident_blocks(const Adapter& adapter, int block_size) {
  // A multiprocessor holds only so many blocks, however small.
  constexpr int least_threads = 64;
  return std::max<std::int64_t>(adapter.resident_threads / std::max(block_size, least_threads), 1);
}

}  // namespace

std::vector<LoadedTask> load_tasks(const Gpu& gpu, std::vector<CompiledTask> tasks, const PipelineStore& store,
                                   Address loop_probe) {
  refuse_if_inherited();
  std::string key = "pipelines " + gpu.adapter.driver_identity;
  std::optional<std::string> saved;
  Owned<VkPipelineCache> cache;
  if (store.find) {
    for (const CompiledTask& task : tasks) key += task.code;
    saved = store.find(key);
    const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                         .initialDataSize = saved ? saved->size() : 0,
                                         .pInitialData = saved ? saved->data() : nullptr};
    cache = gpu.make<VkPipelineCache>(gpu.vkCreatePipelineCache, gpu.vkDestroyPipelineCache, info, "load a kernel");
  }

  std::vector<std::size_t> sizes;
  sizes.reserve(tasks.size());
  for (const CompiledTask& task : tasks) sizes.push_back(task.code.size());
  std::vector<LoadedTask> loaded(tasks.size());
  side_by_side(sizes, 1, [&](std::size_t number) {
    CompiledTask& task = tasks[number];
    Owned<VkPipeline> pipeline = make_pipeline(gpu, task, cache.get(), loop_probe);
    const std::int64_t blocks = resident_blocks(gpu.adapter, task.shape.block_size);
    std::string().swap(task.code);
    loaded[number] = {std::move(task), std::move(pipeline), blocks};
  });

  if (cache && !saved) {
    if (const std::string bytes = contents(gpu, cache.get()); !bytes.empty()) store.keep(key, bytes);
  }
  return loaded;
}

}  // namespace raddle::runtime::vulkan
