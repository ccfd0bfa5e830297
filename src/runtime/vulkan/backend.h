// All that the rest of Raddle sees of Vulkan.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/backend.h"

namespace raddle::runtime::vulkan {

/// Where the driver's compiled code is kept between runs. Both are empty for nowhere.
struct PipelineStore {
  std::function<std::optional<std::string>(std::string_view key)> find;
  std::function<void(std::string_view key, std::string_view bytes)> keep;
};

struct Options {
  /// As in `DeviceOptions`.
  std::string gpu;
  /// Run under the validation layers, if they are installed, and throw what they find. They cannot see the host touch
  /// mapped memory, so every copy is then staged, as on a discrete GPU.
  bool validate = false;
  PipelineStore store;
};

/// Throws if there is no such device.
std::unique_ptr<Backend> make_backend(Options options = {});

}  // namespace raddle::runtime::vulkan
