// The Vulkan devices of this machine, and the choice among them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "raddle/core/capabilities.h"
#include "runtime/vulkan/instance.h"

namespace raddle::runtime::vulkan {

/// A physical device.
struct Adapter {
  /// In the loader's order.
  static std::vector<Adapter> list(const Instance& instance);

  [[nodiscard]] bool is_software() const { return kind == VK_PHYSICAL_DEVICE_TYPE_CPU; }

  std::string name;
  VkPhysicalDeviceType kind = VK_PHYSICAL_DEVICE_TYPE_OTHER;
  std::uint32_t version = 0;
  /// Why Raddle cannot use it. If it is empty, the rest is set.
  std::string problem;

  const Instance* instance = nullptr;
  VkPhysicalDevice handle = nullptr;
  Capabilities capabilities;
  /// Differs between drivers that cannot read each other's pipeline caches.
  std::string driver_identity;
  std::uint32_t queue_family = 0;
  VkPhysicalDeviceMemoryProperties memory{};
  std::uint64_t max_buffer_bytes = UINT64_MAX;
  std::uint32_t max_dispatch_blocks = 0;
  /// How many threads it runs at once, or a guess at that.
  std::int64_t resident_threads = 0;
  /// Whether a pipeline can ask for `capabilities.subgroup_size`, and for full subgroups.
  bool pins_subgroups = false;
  /// Of control flow, if the driver has a limit that it does not check.
  std::optional<std::size_t> max_nesting;
  double seconds_per_tick = 0;
  std::uint32_t timestamp_bits = 0;
};

/// `wanted` is a position in the list or part of a name, in either case. If it is empty or several match, this takes
/// the fastest kind, and of those the newest. Throws if there is none that Raddle can use.
const Adapter& choose(std::span<const Adapter> adapters, std::string_view wanted);

}  // namespace raddle::runtime::vulkan
