#include "runtime/cuda/loaded_task.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/backend.h"
#include "runtime/cpu/host.h"
#include "runtime/cuda/bundle.h"
#include "runtime/cuda/queue.h"
#include "runtime/interrupt.h"
#include "runtime/small_array.h"

namespace raddle::runtime::cuda {

namespace {

/// How the driver is to assemble that many functions, and where it says why it could not.
struct JitSettings {
  std::array<char, 4096> log{};
  std::vector<JitOption> options{JitOption::error_log, JitOption::error_log_size};
  std::vector<void*> values{log.data(), host_pointer(log.size() - 1)};

  JitSettings(const Api& api, std::size_t functions) {
    constexpr int first_version_with_threads = 13000;
    if (functions > 1 && api.version >= first_version_with_threads)
      add(JitOption::threads, std::min<std::size_t>(functions, cpu::usable_processors()));
  }

  JitSettings(const JitSettings&) = delete;
  JitSettings& operator=(const JitSettings&) = delete;

  void add(JitOption option, std::size_t value) {
    options.push_back(option);
    values.push_back(host_pointer(value));
  }
};

Module load_image(const Api& api, const void* image, std::size_t entries) {
  JitSettings jit(api, entries);
  Module module = nullptr;
  const Status status = api.load_module(&module, image, jit.options.size(), jit.options.data(), jit.values.data());
  if (status != success) api.fail(status, fmt::format("load a kernel ({})", jit.log.data()));
  return module;
}

/// The driver assembles a plain module as a whole, in time that grows much faster than its length. For the linker it
/// takes a function at a time, so it must be told how many registers the threads of a block can each have.
Module load_through_linker(const Api& api, std::string& ptx, int block_size) {
  constexpr std::size_t registers_of_a_block = 65536;
  constexpr std::size_t parts_at_once = 8;
  JitSettings jit(api, parts_at_once);
  jit.add(JitOption::max_registers,
          std::min<std::size_t>(registers_of_a_block / round_up(block_size, 128) / 8 * 8, 255));
  Link link = nullptr;
  api.check(api.create_link(jit.options.size(), jit.options.data(), jit.values.data(), &link), "start its linker");
  const std::unique_ptr<OpaqueLink, Status (*)(Link)> owner(link, api.destroy_link);
  void* image = nullptr;
  std::size_t bytes = 0;
  Status status = api.add_to_link(link, JitInput::ptx, ptx.data(), ptx.size() + 1, "task", 0, nullptr, nullptr);
  if (status == success) status = api.complete_link(link, &image, &bytes);
  if (status != success) api.fail(status, fmt::format("link a kernel ({})", jit.log.data()));
  return load_image(api, image, 1);
}

void unload(Module module) {
  Queue::get().finish();
  Gpu::get().enter().unload_module(module);
}

}  // namespace

std::vector<LoadedTask> LoadedTask::load(const Gpu& gpu, std::span<const CompiledTask> tasks) {
  const Api& api = gpu.enter();
  std::vector<LoadedTask> loaded;
  while (loaded.size() < tasks.size()) {
    check_interrupt();
    const CompiledTask& first = tasks[loaded.size()];
    Bundle bundle = bundle_first(tasks.subspan(loaded.size()));
    const std::shared_ptr<OpaqueModule> module(first.has_parts
                                                   ? load_through_linker(api, bundle.ptx, first.shape.block_size)
                                                   : load_image(api, bundle.ptx.c_str(), bundle.symbols.size()),
                                               unload);
    for (const std::string& symbol : bundle.symbols) loaded.push_back({gpu, tasks[loaded.size()], module, symbol});
  }
  return loaded;
}

LoadedTask::LoadedTask(const Gpu& gpu, const CompiledTask& task, std::shared_ptr<OpaqueModule> module,
                       const std::string& symbol)
    : shape(task.shape), parameter_slots(task.parameter_slots), module_(std::move(module)) {
  const Api& api = gpu.api;
  api.check(api.find_function(&function_, module_.get(), symbol.c_str()), "find a kernel");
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

}  // namespace raddle::runtime::cuda
