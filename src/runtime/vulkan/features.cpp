#include "runtime/vulkan/features.h"

#include <algorithm>
#include <initializer_list>

namespace raddle::runtime::vulkan {
namespace {

/// Switches off all but the named members.
template <class Set>
void keep(Set& set, std::initializer_list<VkBool32 Set::*> members) {
  Set kept{};
  if constexpr (requires { set.pNext; }) kept = {set.sType, set.pNext};
  for (const auto member : members) kept.*member = set.*member;
  set = kept;
}

}  // namespace

Features::Features(const Instance& instance, VkPhysicalDevice device)
    : offered_(listed<VkExtensionProperties>(instance.vkEnumerateDeviceExtensionProperties, device, nullptr)) {
  extend(core_, v11_);
  extend(core_, v12_);
  const auto use = [&](const char* extension, auto& features) {
    if (!offers(extension)) return;
    extensions_.push_back(extension);
    extend(core_, features);
  };
  use(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, subgroups_);
  use(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME, float_atomics_);
  use(VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME, shared_layout_);
  use(matrix_extension, matrices_);
  instance.vkGetPhysicalDeviceFeatures2(device, &core_);
  keep_useful();
}

void Features::keep_useful() {
  using V10 = VkPhysicalDeviceFeatures;
  using V11 = VkPhysicalDeviceVulkan11Features;
  using V12 = VkPhysicalDeviceVulkan12Features;
  keep(core_.features, {&V10::shaderFloat64, &V10::shaderInt16, &V10::shaderInt64});
  keep(v11_, {&V11::storageBuffer16BitAccess});
  keep(v12_, {&V12::storageBuffer8BitAccess, &V12::shaderBufferInt64Atomics, &V12::shaderSharedInt64Atomics,
              &V12::shaderFloat16, &V12::shaderInt8, &V12::scalarBlockLayout, &V12::shaderSubgroupExtendedTypes,
              &V12::timelineSemaphore, &V12::bufferDeviceAddress, &V12::vulkanMemoryModel,
              &V12::vulkanMemoryModelDeviceScope, &V12::subgroupBroadcastDynamicId});
  keep(matrices_, {&MatrixFeatures::cooperativeMatrix});
}

bool Features::offers(std::string_view extension) const {
  return std::ranges::any_of(offered_,
                             [&](const VkExtensionProperties& one) { return one.extensionName == extension; });
}

std::vector<std::string> Features::unmet_needs() const {
  std::vector<std::string> names;
  const auto need = [&](VkBool32 is_there, const char* name) {
    if (is_there == VK_FALSE) names.emplace_back(name);
  };
  need(core_.features.shaderInt64, "shaderInt64");
  need(v12_.bufferDeviceAddress, "bufferDeviceAddress");
  need(v12_.scalarBlockLayout, "scalarBlockLayout");
  need(v12_.vulkanMemoryModel, "vulkanMemoryModel");
  need(v12_.vulkanMemoryModelDeviceScope, "vulkanMemoryModelDeviceScope");
  return names;
}

void Features::restrict(Capabilities& capabilities) const {
  const auto need = [&](Feature feature, std::initializer_list<VkBool32> parts) {
    if (std::ranges::count(parts, VK_FALSE) > 0) capabilities.remove(feature);
  };
  need(Feature::int8, {v12_.shaderInt8});
  need(Feature::int16, {core_.features.shaderInt16});
  need(Feature::float16, {v12_.shaderFloat16});
  need(Feature::float64, {core_.features.shaderFloat64});
  need(Feature::storage8, {v12_.storageBuffer8BitAccess});
  need(Feature::storage16, {v11_.storageBuffer16BitAccess});
  need(Feature::shared_aliasing,
       {shared_layout_.workgroupMemoryExplicitLayout, shared_layout_.workgroupMemoryExplicitLayoutScalarBlockLayout,
        shared_layout_.workgroupMemoryExplicitLayout8BitAccess,
        shared_layout_.workgroupMemoryExplicitLayout16BitAccess});
  need(Feature::int64_atomics, {v12_.shaderBufferInt64Atomics, v12_.shaderSharedInt64Atomics});
  need(Feature::float32_atomic_add,
       {float_atomics_.shaderBufferFloat32AtomicAdd, float_atomics_.shaderSharedFloat32AtomicAdd});
  need(Feature::float64_atomic_add,
       {float_atomics_.shaderBufferFloat64AtomicAdd, float_atomics_.shaderSharedFloat64AtomicAdd});
  need(Feature::cooperative_matrices, {matrices_.cooperativeMatrix});
}

}  // namespace raddle::runtime::vulkan
