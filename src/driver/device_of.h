#pragma once

#include "driver/reject.h"
#include "raddle/driver/view.h"

namespace raddle::driver {

/// Throws for borrowed memory.
inline const Device& device_of(const View& view) {
  const std::optional<Device>& device = view.device();
  if (!device) reject("expected a field or an array of Raddle's, not the host's memory");
  return *device;
}

}  // namespace raddle::driver
