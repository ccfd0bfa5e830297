#include "runtime/vulkan/gpu.h"

#include <vector>

#include "runtime/vulkan/features.h"

namespace raddle::runtime::vulkan {

const Gpu& Gpu::open(const Adapter& adapter) {
  static std::mutex mutex;
  // Never destroyed: at exit, the driver may be gone.
  static auto* const opened = new std::vector<std::unique_ptr<Gpu>>;
  const std::scoped_lock lock(mutex);
  for (const std::unique_ptr<Gpu>& gpu : *opened) {
    if (gpu->adapter.handle == adapter.handle && !gpu->is_lost_) return *gpu;
  }
  return *opened->emplace_back(new Gpu(adapter));
}

Gpu::Gpu(Adapter chosen) : adapter(std::move(chosen)) {
  const Instance& instance = *adapter.instance;
  const Features features(instance, adapter.handle);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = features.chain(),
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<std::uint32_t>(features.extensions().size()),
                                .ppEnabledExtensionNames = features.extensions().data()};
  check(instance.vkCreateDevice(adapter.handle, &info, nullptr, &device), "open the device");
  // Asking the device, rather than the loader, saves a jump in every call.
#define RADDLE_BIND(function) \
  function = reinterpret_cast<PFN_##function>(instance.vkGetDeviceProcAddr(device, #function));
  RADDLE_VULKAN_DEVICE_FUNCTIONS(RADDLE_BIND)
#undef RADDLE_BIND
  vkGetDeviceQueue(device, adapter.queue_family, 0, &queue_);

  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                      static_cast<std::uint32_t>(adapter.capabilities.argument_bytes)};
  const VkPipelineLayoutCreateInfo layout_info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .pushConstantRangeCount = 1,
                                               .pPushConstantRanges = &arguments};
  check(vkCreatePipelineLayout(device, &layout_info, nullptr, &layout), "open the device");
}

void Gpu::check(VkResult result, std::string_view action) const {
  note(result);
  if (adapter.instance->is_validated) raise_complaints();
  if (result < VK_SUCCESS) fail(result, action);
}

VkResult Gpu::submit(const VkSubmitInfo& batch) const {
  const std::scoped_lock lock(queue_mutex_);
  return vkQueueSubmit(queue_, 1, &batch, nullptr);
}

}  // namespace raddle::runtime::vulkan
