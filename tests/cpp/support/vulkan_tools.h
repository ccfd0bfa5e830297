#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace raddle::test {

/// Points this process at what `tools/install_vulkan.sh` put in the checkout that it runs in, but leaves alone the
/// variables that are already set.
inline void use_installed_vulkan() {
  std::filesystem::path folder = std::filesystem::current_path();
  while (!exists(folder / ".vulkan") && folder.has_relative_path()) folder = folder.parent_path();
  std::ifstream file(folder / ".vulkan" / "environment");
  for (std::string name, value; std::getline(file, name, '=') && std::getline(file, value);) {
    setenv(name.c_str(), value.c_str(), 0);  // NOLINT(concurrency-mt-unsafe)
  }
}

/// The command that validates SPIR-V.
inline std::string spirv_val() {
  use_installed_vulkan();
  const char* installed = std::getenv("SPIRV_VAL");  // NOLINT(concurrency-mt-unsafe)
  return installed != nullptr ? installed : "spirv-val";
}

}  // namespace raddle::test
