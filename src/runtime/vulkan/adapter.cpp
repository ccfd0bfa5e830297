#include "runtime/vulkan/adapter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <tuple>

#include "raddle/core/error.h"
#include "runtime/cpu/host.h"
#include "runtime/vulkan/arguments.h"
#include "runtime/vulkan/features.h"

namespace raddle::runtime::vulkan {
namespace {

/// The property structures that matter to us. Those of extensions that the device lacks stay zero.
struct Properties {
  Properties(const Adapter& adapter, const Features& features) {
    extend(core, v11);
    extend(core, v12);
    if (adapter.version >= VK_API_VERSION_1_3) extend(core, buffers);
    if (features.controls_subgroups()) extend(core, subgroups);
    if (features.offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) extend(core, nvidia);
    if (features.offers(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) extend(core, amd);
    adapter.instance->vkGetPhysicalDeviceProperties2(adapter.handle, &core);
  }
  Properties(const Properties&) = delete;
  Properties& operator=(const Properties&) = delete;

  [[nodiscard]] const VkPhysicalDeviceLimits& limits() const { return core.properties.limits; }

  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceMaintenance4Properties buffers{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCorePropertiesAMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
};

bool has_subgroup_operations(const VkPhysicalDeviceVulkan11Properties& device) {
  constexpr VkSubgroupFeatureFlags needed = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
                                            VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  return (device.subgroupSupportedOperations & needed) == needed &&
         (device.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
}

bool find_queue_family(Adapter& adapter) {
  const auto families =
      listed<VkQueueFamilyProperties>(adapter.instance->vkGetPhysicalDeviceQueueFamilyProperties, adapter.handle);
  const auto found = std::ranges::find_if(families, [](const VkQueueFamilyProperties& family) {
    return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 && family.timestampValidBits > 0;
  });
  if (found == families.end()) return false;
  adapter.queue_family = found - families.begin();
  adapter.timestamp_bits = found->timestampValidBits;
  return true;
}

void size_blocks(Adapter& adapter, const Properties& device) {
  constexpr std::uint32_t usual_subgroup = 32;
  constexpr std::uint32_t largest_block = 1024;
  const VkPhysicalDeviceLimits& limits = device.limits();
  std::uint32_t subgroup = device.v11.subgroupSize;
  std::uint32_t block =
      std::min({largest_block, limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]});
  adapter.pins_subgroups = (device.subgroups.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  if (adapter.pins_subgroups) {
    subgroup = std::clamp(usual_subgroup, device.subgroups.minSubgroupSize, device.subgroups.maxSubgroupSize);
    block = std::min(block / subgroup, device.subgroups.maxComputeWorkgroupSubgroups) * subgroup;
  }
  adapter.capabilities.subgroup_size = static_cast<int>(subgroup);
  adapter.capabilities.max_block_size = static_cast<int>(block);
  adapter.capabilities.shared_bytes = static_cast<int>(limits.maxComputeSharedMemorySize);
  adapter.max_dispatch_blocks = limits.maxComputeWorkGroupCount[0];
}

/// Only two vendors say how large a device is. Too many threads cost little, and too few leave it idle.
void count_threads(Adapter& adapter, const Properties& device) {
  int& processors = adapter.capabilities.processors;
  if (device.nvidia.shaderSMCount > 0) {
    processors = static_cast<int>(device.nvidia.shaderSMCount);
    adapter.resident_threads = std::int64_t{processors} * device.nvidia.shaderWarpsPerSM * device.v11.subgroupSize;
  } else if (const auto& amd = device.amd; amd.shaderEngineCount > 0) {
    processors =
        static_cast<int>(amd.shaderEngineCount * amd.shaderArraysPerEngineCount * amd.computeUnitsPerShaderArray);
    adapter.resident_threads =
        std::int64_t{processors} * amd.simdPerComputeUnit * amd.wavefrontsPerSimd * adapter.capabilities.subgroup_size;
  } else if (adapter.is_software()) {
    adapter.resident_threads = std::int64_t{1024} * cpu::usable_processors();
  } else {
    adapter.resident_threads = adapter.kind == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 1 << 17 : 1 << 15;
  }
}

/// For each type of input, the shape that is nearest to 16 by 16, and then the deepest.
std::vector<MatrixUnit> matrix_units(const Adapter& adapter) {
  using enum MatrixShape::Component;
  auto shapes = listed<MatrixShape>(adapter.instance->list_matrix_shapes, adapter.handle);
  std::ranges::sort(shapes, std::greater(), [](const MatrixShape& shape) {
    return std::tuple(shape.rows == 16 && shape.columns == 16, shape.rows * shape.columns, shape.depth);
  });
  std::vector<MatrixUnit> units;
  for (const auto& [scalar, input, sum] : {std::tuple(Scalar::f16, f16, f32), std::tuple(Scalar::i8, i8, i32)}) {
    for (const MatrixShape& shape : shapes) {
      if (shape.left != input || shape.right != input || shape.addend != sum || shape.result != sum) continue;
      if (shape.saturates != VK_FALSE || shape.scope != MatrixShape::Scope::subgroup) continue;
      units.push_back(
          {scalar, static_cast<int>(shape.rows), static_cast<int>(shape.columns), static_cast<int>(shape.depth)});
      break;
    }
  }
  return units;
}

void find_features(Adapter& adapter, const Features& features, const Properties& device) {
  using enum Feature;
  Capabilities& capabilities = adapter.capabilities;
  for (const Feature never :
       {bfloat16, any_width_bit_ops, signed_remainder, wide_vectors, exact_division, narrow_atomics,
        any_atomic_combiner, recursion, external_code, forward_progress, asynchronous_copies}) {
    capabilities.remove(never);
  }
  features.restrict(capabilities);
  const auto need = [&](Feature feature, bool is_there) {
    if (!is_there) capabilities.remove(feature);
  };
  const VkPhysicalDeviceVulkan12Properties& floats = device.v12;
  need(float16, floats.shaderRoundingModeRTEFloat16 != 0);
  need(subnormals, floats.shaderDenormPreserveFloat32 != 0);
  need(subnormals64, floats.shaderDenormPreserveFloat64 != 0);
  need(special_floats, floats.shaderSignedZeroInfNanPreserveFloat32 != 0 &&
                           (floats.shaderSignedZeroInfNanPreserveFloat64 != 0 || !capabilities.has(float64)));
  const bool is_lavapipe = device.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
  for (const Feature feature : {fused_multiply_add, float64_rounding, masked_loads, subgroup_barriers}) {
    need(feature, !is_lavapipe);
  }
  need(unbounded_loops, !is_lavapipe || VK_API_VERSION_MAJOR(device.core.properties.driverVersion) >= 26);
  // Their operations need full subgroups.
  if (capabilities.has(cooperative_matrices) && adapter.pins_subgroups)
    capabilities.matrix_units = matrix_units(adapter);
  need(cooperative_matrices, !capabilities.matrix_units.empty());
}

/// Fills in the rest, and returns what the device lacks.
std::vector<std::string> examine(Adapter& adapter) {
  if (adapter.version < VK_API_VERSION_1_2) return {"Vulkan 1.2"};
  const Features features(*adapter.instance, adapter.handle);
  const Properties device(adapter, features);
  std::vector<std::string> lacking = features.unmet_needs();
  if (!has_subgroup_operations(device.v11)) lacking.emplace_back("subgroup votes, ballots and shuffles");
  if (!find_queue_family(adapter)) lacking.emplace_back("a compute queue with timestamps");

  size_blocks(adapter, device);
  count_threads(adapter, device);
  find_features(adapter, features, device);
  adapter.capabilities.argument_bytes =
      static_cast<int>(std::min(device.limits().maxPushConstantsSize, max_pushed_bytes));
  // Past 80 it ignores branches, and it adds a few levels of its own.
  if (device.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE) adapter.max_nesting = 76;
  adapter.seconds_per_tick = device.limits().timestampPeriod * 1e-9;
  adapter.max_buffer_bytes = device.v11.maxMemoryAllocationSize;
  if (const std::uint64_t most = device.buffers.maxBufferSize; most > 0)
    adapter.max_buffer_bytes = std::min(adapter.max_buffer_bytes, most);
  adapter.instance->vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
  const VkPhysicalDeviceProperties& core = device.core.properties;
  adapter.driver_identity = fmt::format("{} {} {} {:02x}", core.vendorID, core.deviceID, core.driverVersion,
                                        fmt::join(core.pipelineCacheUUID, ""));
  return lacking;
}

bool matches(const Adapter& adapter, std::size_t position, std::string_view wanted) {
  if (wanted.empty()) return true;
  // A longer number is a model's, such as 4090.
  if (wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string_view::npos) {
    return wanted == std::to_string(position);
  }
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(adapter.name, wanted, {}, lower, lower).empty();
}

auto merit(const Adapter* adapter) {
  constexpr std::array slowest_first{VK_PHYSICAL_DEVICE_TYPE_CPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
                                     VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                     VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
  return std::tuple(adapter->problem.empty(), std::ranges::find(slowest_first, adapter->kind) - slowest_first.begin(),
                    adapter->version);
}

}  // namespace

std::vector<Adapter> Adapter::list(const Instance& instance) {
  std::vector<Adapter> adapters;
  if (!instance.problem.empty()) return adapters;
  for (VkPhysicalDevice handle : listed<VkPhysicalDevice>(instance.vkEnumeratePhysicalDevices, instance.handle)) {
    VkPhysicalDeviceProperties core{};
    instance.vkGetPhysicalDeviceProperties(handle, &core);
    Adapter adapter{core.deviceName, core.deviceType, core.apiVersion, "", &instance, handle};
    const std::vector<std::string> lacking = examine(adapter);
    if (!lacking.empty()) adapter.problem = fmt::format("it lacks {}", fmt::join(lacking, ", "));
    adapters.push_back(std::move(adapter));
  }
  return adapters;
}

const Adapter& choose(std::span<const Adapter> adapters, std::string_view wanted) {
  if (adapters.empty()) throw Error(ErrorKind::device, "there is no Vulkan device: no driver found one");
  std::vector<const Adapter*> candidates;
  std::vector<std::string> names;
  for (std::size_t position = 0; position < adapters.size(); ++position) {
    if (matches(adapters[position], position, wanted)) candidates.push_back(&adapters[position]);
    names.push_back(fmt::format("{}: {}", position, adapters[position].name));
  }
  if (candidates.empty()) {
    throw Error(ErrorKind::device,
                fmt::format("no Vulkan device matches '{}'; the devices are {}", wanted, fmt::join(names, "; ")));
  }
  const Adapter& best = **std::ranges::max_element(candidates, {}, merit);
  if (!best.problem.empty()) {
    throw Error(ErrorKind::device, fmt::format("the Vulkan device '{}' cannot be used: {}", best.name, best.problem));
  }
  return best;
}

}  // namespace raddle::runtime::vulkan
