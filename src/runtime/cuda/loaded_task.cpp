#include "runtime/cuda/loaded_task.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/backend.h"
#include "runtime/cuda/queue.h"
#include "runtime/side_by_side.h"
#include "runtime/small_array.h"

namespace raddle::runtime::cuda {

namespace {

Module load_image(const Api& api, const void* image) {
  std::array<char, 4096> log{};
  std::array options{JitOption::error_log, JitOption::error_log_size};
  std::array<void*, 2> values{log.data(), host_pointer(log.size() - 1)};
  Module module = nullptr;
  const Status status = api.load_module(&module, image, options.size(), options.data(), values.data());
  if (status != success) api.fail(status, fmt::format("load a kernel ({})", log.data()));
  return module;
}

/// The driver assembles a plain module as a whole, in time that grows much faster than its length. For the linker it
/// takes a function at a time, so it must be told how many registers the threads of a block can each have.
Module load_through_linker(const Api& api, std::string& ptx, int block_size) {
  constexpr std::size_t registers_of_a_block = 65536;
  const std::size_t registers = std::min<std::size_t>(registers_of_a_block / round_up(block_size, 128) / 8 * 8, 255);
  std::array<char, 4096> log{};
  std::array options{JitOption::error_log, JitOption::error_log_size, JitOption::max_registers};
  std::array<void*, 3> values{log.data(), host_pointer(log.size() - 1), host_pointer(registers)};
  Link link = nullptr;
  api.check(api.create_link(options.size(), options.data(), values.data(), &link), "start its linker");
  const std::unique_ptr<OpaqueLink, Status (*)(Link)> owner(link, api.destroy_link);
  void* image = nullptr;
  std::size_t bytes = 0;
  Status status = api.add_to_link(link, JitInput::ptx, ptx.data(), ptx.size() + 1, "task", 0, nullptr, nullptr);
  if (status == success) status = api.complete_link(link, &image, &bytes);
  if (status != success) api.fail(status, fmt::format("link a kernel ({})", log.data()));
  return load_image(api, image);
}

}  // namespace

std::vector<LoadedTask> LoadedTask::load(const Gpu& gpu, std::vector<CompiledTask> tasks) {
  std::vector<std::size_t> sizes;
  sizes.reserve(tasks.size());
  for (const CompiledTask& task : tasks) sizes.push_back(task.code.size());
  std::vector<LoadedTask> loaded(tasks.size());
  // Even an empty module takes milliseconds.
  side_by_side(sizes, 1, [&](std::size_t task) { loaded[task].assemble(gpu, std::move(tasks[task])); });
  return loaded;
}

void LoadedTask::assemble(const Gpu& gpu, CompiledTask task) {
  shape = std::move(task.shape);
  parameter_slots = std::move(task.parameter_slots);
  const Api& api = gpu.enter();
  module_.reset(task.has_parts ? load_through_linker(api, task.code, shape.block_size)
                               : load_image(api, task.code.c_str()));
  api.check(api.find_function(&function_, module_.get(), task.symbol.c_str()), "find a kernel");
  shared_bytes_ = static_cast<int>(task.dynamic_shared_bytes);
  if (shared_bytes_ > 0) {
    api.check(api.set_function_attribute(function_, FunctionAttribute::most_dynamic_shared_bytes, shared_bytes_),
              "give a block its shared memory");
  }

  int blocks = 0;
  api.check(api.blocks_per_multiprocessor(&blocks, function_, shape.block_size, shared_bytes_), "size a grid");
  resident_blocks_ = std::int64_t{std::max(blocks, 1)} * gpu.attribute(Attribute::multiprocessors);
}

KernelCall LoadedTask::describe(std::span<Bits> slots, std::span<void*> parameters) const {
  for (std::size_t i = 0; i < parameter_slots.size(); ++i) parameters[i] = &slots[parameter_slots[i]];
  return {.function = function_,
          .grid = {static_cast<unsigned>(shape.block_count(slots, resident_blocks_)), 1, 1},
          .block = {static_cast<unsigned>(shape.block_size), 1, 1},
          .shared_bytes = static_cast<unsigned>(shared_bytes_),
          .parameters = parameters.data()};
}

void LoadedTask::launch(const Api& api, std::span<Bits> slots, Stream stream) const {
  SmallArray<void*, 128> parameters(parameter_slots.size());
  const KernelCall call = describe(slots, parameters.span());
  api.check(api.launch(function_, call.grid[0], 1, 1, call.block[0], 1, 1, call.shared_bytes, stream, call.parameters,
                       nullptr),
            "launch a kernel");
}

void LoadedTask::Unload::operator()(Module module) const {
  Queue::get().finish();
  Gpu::get().enter().unload_module(module);
}

}  // namespace raddle::runtime::cuda
