// What a Vulkan device offers, and what of that Raddle uses.
#pragma once

#include <string>
#include <vector>

#include "raddle/core/capabilities.h"
#include "runtime/vulkan/instance.h"

namespace raddle::runtime::vulkan {

/// The feature structures that matter to us, linked as Vulkan wants them. The device must have Vulkan 1.2.
class Features {
 public:
  /// Holds those that the device has and that kernels may use. Others would only slow it, as robust access does.
  Features(const Instance& instance, VkPhysicalDevice device);
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  /// The names of those that Raddle cannot do without, and the device lacks.
  [[nodiscard]] std::vector<std::string> unmet_needs() const;
  /// Removes what the device lacks.
  void restrict(Capabilities& capabilities) const;
  [[nodiscard]] bool offers(std::string_view extension) const;
  [[nodiscard]] bool controls_subgroups() const {
    return subgroups_.subgroupSizeControl != 0 && subgroups_.computeFullSubgroups != 0;
  }

  // For `vkCreateDevice`.
  [[nodiscard]] const void* chain() const { return &core_; }
  [[nodiscard]] const std::vector<const char*>& extensions() const { return extensions_; }

 private:
  void keep_useful();

  std::vector<VkExtensionProperties> offered_;
  std::vector<const char*> extensions_;
  VkPhysicalDeviceFeatures2 core_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR shared_layout_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR};
  MatrixFeatures matrices_;
};

/// Puts a structure into the chain that starts at `head`.
template <class Head, class Link>
void extend(Head& head, Link& link) {
  link.pNext = head.pNext;
  head.pNext = &link;
}

}  // namespace raddle::runtime::vulkan
