#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/compiled_kernel.h"
#include "runtime/cuda/gpu.h"

namespace raddle::runtime::cuda {

/// A task whose PTX the driver has assembled.
class LoadedTask {
 public:
  static std::vector<LoadedTask> load(const Gpu& gpu, std::span<const CompiledTask> tasks);

  void launch(const Api& api, std::span<Bits> slots, Stream stream) const;
  /// The same launch, for a graph. It points into `parameters`, which point into `slots`.
  [[nodiscard]] KernelCall describe(std::span<Bits> slots, std::span<void*> parameters) const;

  LaunchShape shape;
  std::vector<std::uint32_t> parameter_slots;

 private:
  LoadedTask(const Gpu& gpu, const CompiledTask& task, std::shared_ptr<OpaqueModule> module, const std::string& symbol);

  std::shared_ptr<OpaqueModule> module_;
  Function function_ = nullptr;
  int shared_bytes_ = 0;
  std::int64_t resident_blocks_ = 1;
};

}  // namespace raddle::runtime::cuda
