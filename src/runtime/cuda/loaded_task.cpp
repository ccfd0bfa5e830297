#include "runtime/cuda/loaded_task.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/backend.h"
#include "runtime/cuda/queue.h"
#include "runtime/side_by_side.h"
#include "runtime/small_array.h"

namespace raddle::runtime::cuda {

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
  shape_ = std::move(task.shape);
  parameter_slots_ = std::move(task.parameter_slots);
  const Api& api = gpu.enter();
  std::array<char, 4096> log{};
  std::array options{JitOption::error_log, JitOption::error_log_size};
  std::array<void*, 2> values{log.data(), host_pointer(log.size() - 1)};
  Module module = nullptr;
  const Status status = api.load_module(&module, task.code.c_str(), options.size(), options.data(), values.data());
  if (status != success) api.fail(status, fmt::format("load a kernel ({})", log.data()));
  module_.reset(module);
  api.check(api.find_function(&function_, module, task.symbol.c_str()), "find a kernel");

  int blocks = 0;
  api.check(api.blocks_per_multiprocessor(&blocks, function_, shape_.block_size, 0), "size a grid");
  resident_blocks_ = std::int64_t{std::max(blocks, 1)} * gpu.attribute(Attribute::multiprocessors);
}

void LoadedTask::launch(const Api& api, std::span<Bits> slots, Stream stream) const {
  SmallArray<void*, 128> parameters(parameter_slots_.size());
  for (std::size_t i = 0; i < parameter_slots_.size(); ++i) parameters[i] = &slots[parameter_slots_[i]];
  const auto grid = static_cast<unsigned>(shape_.block_count(slots, resident_blocks_));
  api.check(api.launch(function_, grid, 1, 1, shape_.block_size, 1, 1, 0, stream, parameters.span().data(), nullptr),
            "launch a kernel");
}

void LoadedTask::Unload::operator()(Module module) const {
  const Api& api = Gpu::get().enter();
  api.synchronise_stream(Queue::stream);
  api.unload_module(module);
}

}  // namespace raddle::runtime::cuda
