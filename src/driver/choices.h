// What trials have found to be fastest on a device, kept in its disk cache.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "raddle/driver/device.h"

namespace raddle::driver {

using Choices = std::vector<std::int64_t>;

/// Runs the trials only if this build has not answered the question on this kind of device before.
Choices remembered(Device::State& device, std::string_view question, const std::function<Choices()>& trials);

}  // namespace raddle::driver
