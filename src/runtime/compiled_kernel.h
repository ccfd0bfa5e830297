// What the compiler hands to the runtime.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/cpu/worker.h"
#include "runtime/launch_shape.h"

namespace raddle::runtime {

struct CompiledTask {
  LaunchShape shape;

  /// An object file for the CPU, PTX, or SPIR-V.
  std::string code;
  std::string symbol;
  /// On a GPU, the slot that each of the entry's parameters is read from.
  std::vector<std::uint32_t> parameter_slots;
  /// On Vulkan, the slots that hold the addresses of what it only reads, and of what it writes.
  std::vector<std::uint32_t> read_slots;
  std::vector<std::uint32_t> written_slots;
  /// On CUDA, shared memory that the launch must ask for.
  std::int64_t dynamic_shared_bytes = 0;
  /// Whether it is so long that it was emitted as many functions.
  bool has_parts = false;
  /// On the CPU, once the code is linked.
  cpu::TaskFunction function = nullptr;
};

struct CompiledKernel {
  std::vector<CompiledTask> tasks;
  /// Each launch gets this much scratch memory, at the address in `frame_slot`.
  std::int64_t frame_bytes = 0;
  std::uint32_t frame_slot = 0;
  /// What each thread needs for recursive calls.
  std::int64_t stack_bytes = 0;
  /// And what it needs for local arrays.
  std::int64_t local_bytes = 0;
  /// Keeps the tasks' functions mapped.
  std::shared_ptr<void> mapping;

  /// Leaves out what linking adds. Only the same build of Raddle can read it back.
  [[nodiscard]] std::string to_bytes() const;
  static CompiledKernel from_bytes(std::string_view bytes);
};

/// Calls `visit` with each run of tasks that may overlap.
template <class Task, class Visit>
void for_each_group(const std::vector<Task>& tasks, const Visit& visit) {
  for (auto first = tasks.begin(), end = first; first != tasks.end(); first = end) {
    do {
      ++end;
    } while (end != tasks.end() && end->shape.concurrent);
    visit(std::span(first, end));
  }
}

}  // namespace raddle::runtime
