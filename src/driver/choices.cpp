#include "driver/choices.h"

#include <fmt/core.h>

#include "driver/device_state.h"
#include "runtime/bytes.h"

namespace raddle::driver {

Choices remembered(Device::State& device, std::string_view question, const std::function<Choices()>& trials) {
  if (!device.disk_cache) return trials();
  const std::string key =
      fmt::format("choices {} {} {}", device.backend->name(), device.compiler->identity(), question);
  Choices choices;
  if (const std::optional<std::string> bytes = device.disk_cache->find(key)) {
    runtime::Reader{*bytes}(choices);
    return choices;
  }
  choices = trials();
  runtime::Writer write;
  write(choices);
  device.disk_cache->store(key, write.bytes);
  return choices;
}

}  // namespace raddle::driver
