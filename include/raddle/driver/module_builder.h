// Saving kernels to a file that runs without the compiler. The manual is `docs/deploying.md`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "raddle/driver/program.h"

namespace raddle {

/// A kernel as traced for some arguments.
struct KernelInstance {
  Program program;
  /// For its array and field parameters, in order. An array is only an example, but a field is saved with the kernel.
  std::vector<View> arrays;
};

class ModuleBuilder {
 public:
  static constexpr int default_threads = 32;

  /// A target is "x86-64-v2" to "x86-64-v4", a compute capability such as "sm_80", "vulkan-32" or "vulkan-64" for
  /// desktop GPUs with subgroups of that size, or "vulkan" for this machine's device. Only that one needs a GPU.
  /// CPU code will run on at most `max_threads`.
  ModuleBuilder(const Device& device, const std::vector<std::string>& targets, int max_threads = default_threads);
  ~ModuleBuilder();
  ModuleBuilder(const ModuleBuilder&) = delete;
  ModuleBuilder& operator=(const ModuleBuilder&) = delete;

  /// Compiles a kernel of the device for every target. If that throws, nothing is added.
  void add(const std::string& name, const KernelInstance& kernel);

  /// The module, with what the kernels' fields hold now.
  [[nodiscard]] std::string bytes() const;
  /// Replaces the file whole, or not at all.
  void save(const std::string& path) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace raddle
