// Running one suite on every back end.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "raddle/driver/device.h"
#include "support/simulated_gpu.h"
#include "support/vulkan_tools.h"

namespace raddle::test {

struct BackEnd {
  std::string name;
  Arch arch = Arch::cpu;
  std::string cpu_model;
  bool is_simulated = false;
  std::vector<Feature> without;

  [[nodiscard]] bool is_available() const {
    if (arch == Arch::vulkan) use_installed_vulkan();
    if (cpu_model.empty()) return Device::is_available(arch);
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return false;
#endif
  }

  [[nodiscard]] bool is_gpu() const { return arch == Arch::cuda || arch == Arch::vulkan; }

  [[nodiscard]] Device open(DeviceOptions options) const {
    options.cpu_model = cpu_model;
    options.verify_ir = true;
    options.without.insert(options.without.end(), without.begin(), without.end());
    return is_simulated ? simulated_gpu(options) : Device(arch, options);
  }

  friend std::ostream& operator<<(std::ostream& out, const BackEnd& back_end) { return out << back_end.name; }
};

/// The optional features of Vulkan that polyfills make up for.
inline std::vector<Feature> replaceable_features() {
  using enum Feature;
  return {int8,
          int16,
          float16,
          fused_multiply_add,
          float64_rounding,
          storage8,
          storage16,
          shared_aliasing,
          float32_atomic_add,
          float64_atomic_add,
          cooperative_matrices};
}

inline std::vector<BackEnd> vulkan_back_ends() {
  return {{"vulkan", Arch::vulkan}, {"vulkan_polyfills", Arch::vulkan, "", false, replaceable_features()}};
}

inline std::vector<BackEnd> compiling_back_ends() {
  std::vector<BackEnd> all{{"cpu", Arch::cpu},
                           {"haswell", Arch::cpu, "haswell"},
                           {"simulated_gpu", Arch::cpu, "", true},
                           {"cuda", Arch::cuda}};
  for (const BackEnd& back_end : vulkan_back_ends()) all.push_back(back_end);
  return all;
}

inline std::vector<BackEnd> all_back_ends() {
  std::vector<BackEnd> all = compiling_back_ends();
  all.insert(all.begin(), {"interpreter", Arch::interpreter});
  return all;
}

class BackEndTest : public testing::TestWithParam<BackEnd> {
 protected:
  void SetUp() override {
    if (!GetParam().is_available()) GTEST_SKIP() << "this machine cannot run " << GetParam().name;
  }
  static bool lacks(Feature feature) { return !exact_device().capabilities().has(feature); }
  static Device exact_device() { return GetParam().open({.fast_math = false}); }
  static Device fast_device() { return GetParam().open({.fast_math = true}); }
};

}  // namespace raddle::test

#define RADDLE_TEST_ON(Suite, back_ends) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(back_ends), testing::PrintToStringParamName())
