#include "deploy/targets.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "deploy/object_file.h"
#include "raddle/core/vulkan_devices.h"
#include "runtime/cpu/backend.h"
#include "runtime/cpu/host.h"
#include "runtime/cuda/backend.h"
#include "runtime/vulkan/arguments.h"
#include "runtime/vulkan/backend.h"

namespace raddle::deploy {
namespace {

using Kind = Image::Target::Kind;

[[noreturn]] void unsuitable(const std::string& reason) { throw Error(ErrorKind::device, reason); }

int x86_level() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) return 4;
  if (__builtin_cpu_supports("x86-64-v3")) return 3;
  return __builtin_cpu_supports("x86-64-v2") ? 2 : 1;
#else
  unsuitable("this processor is not an x86-64");
#endif
}

std::unique_ptr<runtime::Backend> open_cpu(const Image::Target& target, int threads) {
  if (target.level > x86_level()) unsuitable(fmt::format("this processor is only an x86-64-v{}", x86_level()));
  return runtime::cpu::make_backend(
      std::min(threads > 0 ? threads : runtime::cpu::usable_processors(), target.threads));
}

std::unique_ptr<runtime::Backend> open_cuda(const Image::Target& target) {
  const int capability = runtime::cuda::compute_capability();
  if (target.level > capability) unsuitable(fmt::format("this GPU is only an sm_{}", capability));
  return runtime::cuda::make_backend();
}

std::unique_ptr<runtime::Backend> open_vulkan(const Image::Target& target, const std::string& gpu) {
  std::unique_ptr<runtime::Backend> backend = runtime::vulkan::make_backend({gpu});
  const Capabilities device = backend->capabilities();
  const auto require = [&](bool holds, const std::string& problem) {
    if (!holds) unsuitable(fmt::format("'{}' {}", backend->name(), problem));
  };
  require(device.subgroup_size == target.level,
          fmt::format("has subgroups of {}, not {}", device.subgroup_size, target.level));
  require(device.max_block_size >= target.threads, fmt::format("has no blocks of {} threads", target.threads));
  require(device.shared_bytes >= target.shared_bytes,
          fmt::format("has less than {} bytes of shared memory", target.shared_bytes));
  for (const Feature feature : target.features) require(device.has(feature), fmt::format("lacks {}", name(feature)));
  // Any other feature can be done without, but code that lacks this one counts on lanes keeping in step.
  require(
      !device.has(Feature::subgroup_barriers) || std::ranges::count(target.features, Feature::subgroup_barriers) > 0,
      "cannot run code that was saved for a software driver");
  return backend;
}

bool is_wanted(const Image::Target& target, std::string_view wanted) {
  constexpr std::array kinds{"cpu", "cuda", "vulkan"};
  return wanted.empty() || wanted == target.name || wanted == kinds[static_cast<int>(target.kind)];
}

/// CUDA, a Vulkan GPU, the CPU, and last Vulkan in software.
int speed(Kind kind) {
  if (kind != Kind::vulkan) return kind == Kind::cuda ? 3 : 1;
  const auto is_gpu = [](const VulkanDevice& device) { return device.problem.empty() && !device.is_software; };
  return std::ranges::any_of(vulkan_devices(), is_gpu) ? 2 : 0;
}

}  // namespace

Choice choose_target(std::span<Image::Target> targets, const LoadOptions& options) {
  std::vector<std::pair<int, Image::Target*>> candidates;
  std::vector<std::string> names;
  for (Image::Target& target : targets) {
    names.push_back(target.name);
    if (is_wanted(target, options.target)) candidates.emplace_back(speed(target.kind), &target);
  }
  if (candidates.empty()) {
    throw Error(ErrorKind::argument,
                fmt::format("the module has no code for '{}', only for {}", options.target, fmt::join(names, ", ")));
  }
  std::ranges::sort(candidates, std::greater(), [](const auto& candidate) {
    const auto& [speed, target] = candidate;
    return std::tuple(speed, target->level, target->features.size());
  });

  std::vector<std::string> reasons;
  for (const auto& [speed, target] : candidates) {
    try {
      if (target->kind == Kind::cpu) return {target, open_cpu(*target, options.threads)};
      return {target, target->kind == Kind::cuda ? open_cuda(*target) : open_vulkan(*target, options.gpu)};
    } catch (const Error& error) {
      reasons.push_back(fmt::format("{}: {}", target->name, error.message()));
    }
  }
  unsuitable(fmt::format("this machine cannot run the module ({})", fmt::join(reasons, "; ")));
}

std::unique_ptr<runtime::Executable> load_code(const Choice& choice, runtime::CompiledKernel code) {
  if (choice.target->kind == Kind::cpu) link_objects(code);
  if (choice.target->kind == Kind::vulkan) {
    // A task that expects its parameters in memory must get them there, even from a device that could push them all.
    // Unread ones make sure of that.
    for (runtime::CompiledTask& task : code.tasks) {
      std::vector<std::uint32_t>& slots = task.parameter_slots;
      if (runtime::vulkan::pushes_parameters(slots.size(), {.argument_bytes = vulkan_argument_bytes})) continue;
      slots.resize(std::max(slots.size(), runtime::vulkan::max_pushed_bytes / sizeof(Bits)));
    }
  }
  return choice.backend->load(std::move(code));
}

}  // namespace raddle::deploy
