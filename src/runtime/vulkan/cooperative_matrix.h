// VK_KHR_cooperative_matrix, which is newer than the headers of Debian 12.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>

namespace raddle::runtime::vulkan {

constexpr const char* matrix_extension = "VK_KHR_cooperative_matrix";

/// VkPhysicalDeviceCooperativeMatrixFeaturesKHR.
struct MatrixFeatures {
  VkStructureType sType = static_cast<VkStructureType>(1000506000);
  void* pNext = nullptr;
  VkBool32 cooperativeMatrix = VK_FALSE;
  VkBool32 cooperativeMatrixRobustBufferAccess = VK_FALSE;
};

/// VkCooperativeMatrixPropertiesKHR.
struct MatrixShape {
  // NOLINTBEGIN(performance-enum-size): Vulkan fixes them.
  enum class Component : std::uint32_t { f16 = 0, f32 = 1, i8 = 3, i32 = 5, u8 = 7 };
  enum class Scope : std::uint32_t { subgroup = 3 };
  // NOLINTEND(performance-enum-size)

  VkStructureType sType = static_cast<VkStructureType>(1000506001);
  void* pNext = nullptr;
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;
  std::uint32_t depth = 0;
  Component left = Component::f16;
  Component right = Component::f16;
  Component addend = Component::f16;
  Component result = Component::f16;
  VkBool32 saturates = VK_FALSE;
  Scope scope = Scope::subgroup;
};

/// vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR.
using ListMatrixShapes = VkResult(VKAPI_PTR*)(VkPhysicalDevice, std::uint32_t*, MatrixShape*);

}  // namespace raddle::runtime::vulkan
