#pragma once

#include <string>
#include <vector>

namespace raddle {

struct VulkanDevice {
  std::string name;
  /// It runs on the CPU, and far more slowly than `Arch::cpu` does.
  bool is_software = false;
  /// Why Raddle cannot use it, or nothing.
  std::string problem;
};

/// In the order in which `DeviceOptions::gpu` numbers them.
std::vector<VulkanDevice> vulkan_devices();

}  // namespace raddle
