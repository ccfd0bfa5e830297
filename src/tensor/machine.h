#pragma once

#include <cstdint>

#include "raddle/driver/device.h"

namespace raddle::tensor {

/// What fusion and the kernels need to know of a device.
struct Machine {
  explicit Machine(const Device& device);

  bool is_gpu;
  /// To keep it fairly busy, if a block of threads takes each.
  std::int64_t enough_rows;
};

}  // namespace raddle::tensor
