#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <type_traits>

#include "runtime/vulkan/adapter.h"

// clang-format off
#define RADDLE_VULKAN_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers) \
  X(vkAllocateMemory) \
  X(vkBeginCommandBuffer) \
  X(vkBindBufferMemory) \
  X(vkCmdBindPipeline) \
  X(vkCmdCopyBuffer) \
  X(vkCmdDispatch) \
  X(vkCmdExecuteCommands) \
  X(vkCmdFillBuffer) \
  X(vkCmdPipelineBarrier) \
  X(vkCmdPushConstants) \
  X(vkCmdResetQueryPool) \
  X(vkCmdUpdateBuffer) \
  X(vkCmdWriteTimestamp) \
  X(vkCreateBuffer) \
  X(vkCreateCommandPool) \
  X(vkCreateComputePipelines) \
  X(vkCreatePipelineCache) \
  X(vkCreatePipelineLayout) \
  X(vkCreateQueryPool) \
  X(vkCreateSemaphore) \
  X(vkCreateShaderModule) \
  X(vkDestroyBuffer) \
  X(vkDestroyCommandPool) \
  X(vkDestroyPipeline) \
  X(vkDestroyPipelineCache) \
  X(vkDestroyQueryPool) \
  X(vkDestroySemaphore) \
  X(vkDestroyShaderModule) \
  X(vkEndCommandBuffer) \
  X(vkFreeMemory) \
  X(vkGetBufferDeviceAddress) \
  X(vkGetBufferMemoryRequirements) \
  X(vkGetDeviceQueue) \
  X(vkGetPipelineCacheData) \
  X(vkGetQueryPoolResults) \
  X(vkGetSemaphoreCounterValue) \
  X(vkMapMemory) \
  X(vkQueueSubmit) \
  X(vkResetCommandPool) \
  X(vkWaitSemaphores)
// clang-format on

namespace raddle::runtime::vulkan {

template <class Handle>
struct Destroy {
  VkDevice device = nullptr;
  void(VKAPI_PTR* function)(VkDevice, Handle, const VkAllocationCallbacks*) = nullptr;

  void operator()(Handle handle) const {
    if (!is_inherited()) function(device, handle, nullptr);
  }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

/// A logical device and its one queue.
class Gpu {
 public:
  /// Opening one is slow, so it is kept for good, and back ends share it until it is lost.
  static const Gpu& open(const Adapter& adapter);

  /// Calls one of the `vkCreate` functions.
  template <class Handle, class Info, class Create>
  Owned<Handle> make(Create create, decltype(Destroy<Handle>::function) destroy, const Info& info,
                     std::string_view action) const {
    Handle handle = nullptr;
    check(create(device, &info, nullptr, &handle), action);
    return {handle, {device, destroy}};
  }

  /// Also throws what the validation layers have found, since that is likely to be the cause.
  void check(VkResult result, std::string_view action) const;
  [[nodiscard]] VkResult submit(const VkSubmitInfo& batch) const;
  void note(VkResult result) const {
    if (result == VK_ERROR_DEVICE_LOST) is_lost_ = true;
  }

  const Adapter adapter;
  VkDevice device = nullptr;
  /// Push constants and nothing else, so it serves every pipeline.
  VkPipelineLayout layout = nullptr;
  RADDLE_VULKAN_DEVICE_FUNCTIONS(RADDLE_VULKAN_DECLARE)

 private:
  explicit Gpu(Adapter chosen);

  VkQueue queue_ = nullptr;
  mutable std::mutex queue_mutex_;
  mutable std::atomic<bool> is_lost_ = false;
};

}  // namespace raddle::runtime::vulkan
