// What the compiler hands to the runtime.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/cpu/worker.h"
#include "runtime/launch_shape.h"

namespace raddle::runtime {

struct CompiledTask {
  LaunchShape shape;

  /// For the CPU.
  cpu::TaskFunction function = nullptr;

  // For CUDA.
  std::string ptx;
  std::string symbol;
  std::vector<std::uint32_t> parameter_slots;  ///< The slot that each of the entry's parameters is read from.
};

struct CompiledKernel {
  std::vector<CompiledTask> tasks;
  /// Each launch gets this much scratch memory, at the address in `frame_slot`.
  std::int64_t frame_bytes = 0;
  std::uint32_t frame_slot = 0;
  /// What each thread needs for recursive calls.
  std::int64_t stack_bytes = 0;
  /// Keeps the tasks' functions mapped.
  std::shared_ptr<void> code;
};

}  // namespace raddle::runtime
