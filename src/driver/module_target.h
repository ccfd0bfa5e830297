#pragma once

#include <memory>
#include <string>

#include "codegen/compiler.h"
#include "deploy/format.h"
#include "raddle/driver/device.h"

namespace raddle::driver {

/// A machine that a module is saved for, which need not be this one.
class ModuleTarget {
 public:
  /// Takes the names that `ModuleBuilder` does. Kernels will have been traced for `device`.
  ModuleTarget(Device device, const std::string& name, int max_threads);

  /// With no code.
  [[nodiscard]] const deploy::Image::Target& description() const { return description_; }
  /// Throws if the trace counts on something that the target lacks, or if the code would not load.
  [[nodiscard]] runtime::CompiledKernel compile(const ir::Function& kernel) const;

 private:
  void use_vulkan(Capabilities capabilities);
  void check_trace(const ir::Function& kernel) const;
  void check_code(const runtime::CompiledKernel& code) const;

  Device device_;
  deploy::Image::Target description_;
  Capabilities capabilities_;
  std::unique_ptr<codegen::Compiler> compiler_;
};

}  // namespace raddle::driver
