// The Vulkan loader, which is opened at run time so that Raddle works where there is none.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/vulkan/cooperative_matrix.h"

// clang-format off
#define RADDLE_VULKAN_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice) \
  X(vkEnumerateDeviceExtensionProperties) \
  X(vkEnumeratePhysicalDevices) \
  X(vkGetDeviceProcAddr) \
  X(vkGetPhysicalDeviceFeatures2) \
  X(vkGetPhysicalDeviceMemoryProperties) \
  X(vkGetPhysicalDeviceProperties) \
  X(vkGetPhysicalDeviceProperties2) \
  X(vkGetPhysicalDeviceQueueFamilyProperties)
// clang-format on
#define RADDLE_VULKAN_DECLARE(function) PFN_##function function = nullptr;

namespace raddle::runtime::vulkan {

struct Instance {
  /// There are two, which last for good: a plain one, and one that has the validation layers if they are installed.
  static const Instance& get(bool wants_validation);

  /// Why Vulkan cannot be used. If it is empty, the rest is set.
  std::string problem;
  VkInstance handle = nullptr;
  bool is_validated = false;
  RADDLE_VULKAN_INSTANCE_FUNCTIONS(RADDLE_VULKAN_DECLARE)
  ListMatrixShapes list_matrix_shapes = nullptr;  ///< Only for a device with the extension.
};

/// Whether this process was forked from one that had started Vulkan. A driver's threads and handles do not survive
/// that, so the child must leave alone all that it inherited.
bool is_inherited();
void refuse_if_inherited();

/// Throws the first complaint of the validation layers since the last call, if there is one.
void raise_complaints();

/// `action` completes "Vulkan could not...".
[[noreturn]] void fail(VkResult result, std::string_view action);

/// What one of Vulkan's listing functions gives when it is called twice: for the count, then for the items.
template <class Item, class Function, class... Leading>
std::vector<Item> listed(Function function, Leading... leading) {
  std::uint32_t count = 0;
  function(leading..., &count, nullptr);
  std::vector<Item> items(count);
  function(leading..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace raddle::runtime::vulkan
