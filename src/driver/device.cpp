#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "driver/device_state.h"
#include "driver/fingerprint.h"
#include "interp/interpreter.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "raddle/core/vulkan_devices.h"
#include "runtime/cpu/backend.h"
#include "runtime/cpu/host.h"
#include "runtime/cpu/stack.h"
#include "runtime/cuda/backend.h"
#include "runtime/cuda/choice.h"
#include "runtime/vulkan/backend.h"

namespace raddle {
namespace {

using driver::ample_stack;

/// Gives a failure of the step the place of the kernel's first op of that kind, which is the likely cause.
template <class Step>
auto blaming(const ir::Function& kernel, Opcode suspect, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    const auto culprit = std::ranges::find(kernel.ops, suspect, &ir::Op::code);
    if (culprit == kernel.ops.end()) throw;
    throw Error(error.kind(), error.message(), kernel.locations->chain(culprit->location));
  }
}

class Interpreted final : public runtime::Executable {
 public:
  explicit Interpreted(ir::Function kernel) : kernel_(std::move(kernel)) {}
  void launch(std::span<Bits> slots) const override {
    runtime::cpu::with_stack(ample_stack, [&] { interp::run(kernel_, slots.first(kernel_.slot_count)); });
  }
  [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override {
    return {runtime::seconds_taken([&] { launch(slots); })};
  }

 private:
  ir::Function kernel_;
};

void check(const DeviceOptions& options) {
  constexpr int max_threads = 1024;
  if (options.threads < 0 || options.threads > max_threads) {
    throw Error(ErrorKind::argument,
                fmt::format("the number of threads must be from 0 to {}, not {}", max_threads, options.threads));
  }
  if (options.max_call_depth < 0) throw Error(ErrorKind::argument, "the depth of calls cannot be negative");
  if (options.cache.max_bytes < 0) throw Error(ErrorKind::argument, "the size of the cache cannot be negative");
  if (!is_integer(options.default_integer) || !is_float(options.default_float)) {
    throw Error(ErrorKind::argument, fmt::format("the default types must be an integer and a float, not {} and {}",
                                                 name(options.default_integer), name(options.default_float)));
  }
}

/// Checked, with the defaults filled in.
DeviceOptions completed(Arch arch, DeviceOptions options) {
  check(options);
  if (arch == Arch::cuda) options.gpu = std::to_string(runtime::cuda::choose_gpu(options.gpu));
  if (options.threads == 0) options.threads = runtime::cpu::usable_processors();
  if (options.max_call_depth == 0) options.max_call_depth = arch == Arch::cuda || arch == Arch::vulkan ? 64 : 1000;
  if (options.debug && options.bounds == Bounds::unchecked) options.bounds = Bounds::checked;
  if (!options.on_print) {
    options.on_print = [](std::string_view text) {
      fmt::print("{}", text);
      std::fflush(stdout);
    };
  }
  if (!options.on_warning) {
    options.on_warning = [](const std::string& message, const std::vector<SourceLocation>& locations) {
      fmt::print(stderr, "warning: {}\n", Error(ErrorKind::type, message, locations).what());
    };
  }
  return options;
}

Capabilities allowed(Capabilities capabilities, const DeviceOptions& options) {
  for (const Feature feature : options.without) capabilities.remove(feature);
  return capabilities;
}

/// Whoever asks to see or check the passes wants them to run.
bool uses_disk(const DeviceOptions& options) {
  return options.cache.enabled && !options.verify_ir && !options.print_ir;
}

std::unique_ptr<runtime::Backend> make_backend(Device::State& device) {
  const DeviceOptions& options = device.options;
  if (device.arch == Arch::cuda) return runtime::cuda::make_backend();
  if (device.arch != Arch::vulkan) return runtime::cpu::make_backend(options.threads);
  runtime::vulkan::PipelineStore store;
  if (uses_disk(options)) {
    store = {[&device](std::string_view key) { return device.disk_cache->find(key); },
             [&device](std::string_view key, std::string_view bytes) { device.disk_cache->store(key, bytes); }};
  }
  return runtime::vulkan::make_backend({options.gpu, options.verify_ir, std::move(store)});
}

bool has_vulkan(bool accepts_software) {
  return std::ranges::any_of(vulkan_devices(), [&](const VulkanDevice& device) {
    return device.problem.empty() && (accepts_software || !device.is_software);
  });
}

}  // namespace

Device::State::State(Arch arch, DeviceOptions wanted)
    : arch(arch),
      options(completed(arch, std::move(wanted))),
      backend(make_backend(*this)),
      capabilities(allowed(backend->capabilities(), options)),
      log(backend, options.on_print) {
  if (arch == Arch::cuda)
    compiler = codegen::make_cuda_compiler(runtime::cuda::compute_capability(), options.verify_ir);
  if (arch == Arch::cpu) compiler = codegen::make_cpu_compiler(options.cpu_model, options.threads, options.verify_ir);
  if (arch == Arch::vulkan) compiler = codegen::make_spirv_compiler(capabilities);
  if (uses_disk(options)) disk_cache.emplace(options.cache, options.on_warning);
  // LLVM's first task, even an empty one, builds its tables.
  if (compiler && arch != Arch::vulkan) std::ignore = compiler->compile({.tasks = {{}}});
}

passes::Lowered Device::State::lower(const ir::Function& kernel, const passes::Target& target) const {
  const passes::Observer verify = [](std::string_view pass, const ir::Function& result) {
    try {
      ir::verify(result);
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("after {}: {}", pass, error.message()), error.locations());
    }
  };
  passes::Lowered lowered = passes::lower(kernel, target, options.verify_ir ? verify : passes::Observer{});
  if (options.print_ir) {
    for (const passes::Task& task : lowered.tasks) fmt::print(stderr, "{}\n", ir::to_text(task.function));
  }
  return lowered;
}

runtime::CompiledKernel Device::State::generate(const ir::Function& kernel, codegen::Compiler& generator) {
  auto start = driver::Profile::Clock::now();
  runtime::CompiledKernel compiled;
  runtime::cpu::with_stack(ample_stack, [&] {
    const runtime::ForkDelay delay;
    const passes::Lowered lowered = lower(kernel, generator.target());
    start = profile.finish(&CompileTimes::passes, start);
    compiled = generator.compile(lowered);
    compiled.stack_bytes = lowered.call_bytes * (options.max_call_depth + 1);
  });
  profile.finish(&CompileTimes::code_generation, start);
  return compiled;
}

runtime::CompiledKernel Device::State::compile(const ir::Function& kernel, const std::string& fingerprint) {
  const auto start = driver::Profile::Clock::now();
  const std::string key = fmt::format("code {} {} {}", compiler->identity(), options.max_call_depth, fingerprint);
  if (const std::optional<std::string> bytes = disk_cache ? disk_cache->find(key) : std::nullopt) {
    profile.finish(&CompileTimes::disk_cache_hits, start);
    return runtime::CompiledKernel::from_bytes(*bytes);
  }
  runtime::CompiledKernel compiled = generate(kernel, *compiler);
  if (disk_cache) disk_cache->store(key, compiled.to_bytes());
  return compiled;
}

Device::State::Code Device::State::code_for(const ir::Function& kernel) {
  if (options.verify_ir) ir::verify(kernel);
  if (!compiler) return std::make_shared<Interpreted>(kernel);

  std::string key = driver::fingerprint(kernel);
  if (const std::scoped_lock lock(cache_mutex_); cache_.contains(key)) {
    if (Code code = cache_.at(key).lock()) return code;
  }
  runtime::CompiledKernel compiled = compile(kernel, key);
  const auto start = driver::Profile::Clock::now();
  blaming(kernel, Opcode::external, [&] { compiler->link(compiled); });
  // The CPU may refuse a deep stack, CUDA's driver assembly, and Vulkan's deep nesting.
  const Opcode suspect = arch == Arch::cpu ? Opcode::call : arch == Arch::cuda ? Opcode::external : Opcode::if_;
  Code code = blaming(kernel, suspect, [&] { return backend->load(std::move(compiled)); });
  profile.finish(&CompileTimes::loading, start);
  const std::scoped_lock lock(cache_mutex_);
  std::erase_if(cache_, [](const auto& entry) { return entry.second.expired(); });
  cache_.insert_or_assign(std::move(key), code);
  return code;
}

Device::Device(Arch arch, const DeviceOptions& options) : state_(std::make_shared<State>(arch, options)) {}

Device Device::best(const DeviceOptions& options) {
  if (is_available(Arch::cuda)) return Device(Arch::cuda, options);
  return Device(has_vulkan(false) ? Arch::vulkan : Arch::cpu, options);
}

bool Device::is_available(Arch arch) {
  if (arch == Arch::vulkan) return has_vulkan(true);
  return arch != Arch::cuda || runtime::cuda::is_available();
}

Arch Device::arch() const { return state_->arch; }
const DeviceOptions& Device::options() const { return state_->options; }
const Capabilities& Device::capabilities() const { return state_->capabilities; }
std::string Device::name() const { return arch() == Arch::interpreter ? "interpreter" : state_->backend->name(); }

void Device::synchronise() const {
  state_->backend->synchronise();
  state_->backend->release_finished();
  state_->log.deliver();
}

}  // namespace raddle
