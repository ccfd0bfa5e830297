#pragma once

#include <algorithm>
#include <cstdint>

#include "raddle/driver/device.h"

namespace raddle::tensor {

/// What fusion and the kernels need to know of a device.
struct Machine {
  explicit Machine(const Device& device)
      : is_gpu(device.arch() == Arch::cuda || device.arch() == Arch::vulkan),
        enough_rows(is_gpu ? 64 : 2 * std::max(device.capabilities().processors, 1)) {}

  bool is_gpu;
  /// To keep it fairly busy, if a block of threads takes each.
  std::int64_t enough_rows;
};

}  // namespace raddle::tensor
