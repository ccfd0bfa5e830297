// Turning lowered tasks into something a device can run. Nothing of LLVM shows here.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "passes/pipeline.h"
#include "runtime/compiled_kernel.h"

namespace raddle::codegen {

/// Any thread may call one, and the code it makes may outlive it.
class Compiler {
 public:
  virtual ~Compiler() = default;

  /// What to lower kernels for.
  [[nodiscard]] virtual const passes::Target& target() const = 0;
  /// Two compilers of one build with the same identity make the same code.
  [[nodiscard]] virtual std::string identity() const = 0;
  [[nodiscard]] virtual runtime::CompiledKernel compile(const passes::Lowered& kernel) = 0;
  /// Makes the code ready for a back end to load. It may come from another process.
  virtual void link(runtime::CompiledKernel& kernel) = 0;
  /// For people and tests: each task's assembly or PTX.
  [[nodiscard]] virtual std::vector<std::string> assembly(const passes::Lowered& kernel) = 0;
};

/// `model` is an LLVM processor name, or empty for the host's. `verify` checks the LLVM IR that we emit.
std::unique_ptr<Compiler> make_cpu_compiler(const std::string& model, int workers, bool verify);
/// Needs no GPU. `compute_capability` is 90 for an H100.
std::unique_ptr<Compiler> make_cuda_compiler(int compute_capability, bool verify);
/// Needs no GPU either.
std::unique_ptr<Compiler> make_spirv_compiler(const Capabilities& device);

}  // namespace raddle::codegen
