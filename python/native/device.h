#pragma once

#include <string>

#include "raddle/driver/device.h"

namespace raddle::python {

/// That of this thread's innermost `with device:`, or null.
const Device* entered_device();

/// For messages.
std::string describe(const Device& device);

}  // namespace raddle::python
