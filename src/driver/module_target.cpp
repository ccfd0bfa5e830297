#include "driver/module_target.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>

#include "deploy/object_file.h"
#include "driver/device_state.h"
#include "passes/blocks/block_ops.h"
#include "runtime/cpu/backend.h"
#include "runtime/cuda/backend.h"
#include "runtime/vulkan/backend.h"

namespace raddle::driver {
namespace {

using Kind = deploy::Image::Target::Kind;

/// The number that follows the prefix; 0 if the name is anything else.
int number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return 0;
  int number = 0;
  const char* end = name.data() + name.size();
  return std::from_chars(name.data() + prefix.size(), end, number).ptr == end ? number : 0;
}

/// What NVIDIA's and AMD's GPUs have in common.
Capabilities desktop_gpu(int subgroup_size) {
  using enum Feature;
  Capabilities gpu{.subgroup_size = subgroup_size, .shared_bytes = 32 << 10};
  constexpr std::array present{float64,      fused_multiply_add, float64_rounding, special_floats,
                               masked_loads, int64_atomics,      unbounded_loops,  subgroup_barriers};
  for (const Feature feature : all_features()) {
    if (std::ranges::count(present, feature) == 0) gpu.remove(feature);
  }
  return gpu;
}

}  // namespace

ModuleTarget::ModuleTarget(Device device, const std::string& name, int max_threads)
    : device_(std::move(device)), description_{name} {
  const bool verify = device_.options().verify_ir;
  if (const int level = number_after("x86-64-v", name); level >= 2 && level <= 4) {
    description_ = {name, Kind::cpu, level, max_threads};
    capabilities_ = runtime::cpu::make_backend(1)->capabilities();
    compiler_ = codegen::make_cpu_compiler(name, max_threads, verify);
  } else if (const int capability = number_after("sm_", name); capability >= 60 && capability < 1000) {
    description_ = {name, Kind::cuda, capability};
    capabilities_ = runtime::cuda::capabilities_of(capability);
    compiler_ = codegen::make_cuda_compiler(capability, verify);
  } else if (const int subgroup_size = number_after("vulkan-", name); subgroup_size == 32 || subgroup_size == 64) {
    use_vulkan(desktop_gpu(subgroup_size));
  } else if (name == "vulkan") {
    use_vulkan(device_.arch() == Arch::vulkan ? device_.capabilities()
                                              : runtime::vulkan::make_backend({device_.options().gpu})->capabilities());
  } else {
    throw Error(ErrorKind::argument, fmt::format("there is no target '{}'; there are x86-64-v2, x86-64-v3, x86-64-v4, "
                                                 "sm_60 and later, vulkan-32, vulkan-64 and vulkan",
                                                 name));
  }
}

void ModuleTarget::use_vulkan(Capabilities capabilities) {
  description_ = {description_.name, Kind::vulkan, capabilities.subgroup_size, capabilities.max_block_size,
                  capabilities.shared_bytes};
  for (const Feature feature : all_features()) {
    if (std::ranges::count(deploy::vulkan_features(), feature) == 0) capabilities.remove(feature);
    if (capabilities.has(feature)) description_.features.push_back(feature);
  }
  capabilities.argument_bytes = deploy::vulkan_argument_bytes;
  capabilities_ = std::move(capabilities);
  compiler_ = codegen::make_spirv_compiler(capabilities_);
}

void ModuleTarget::check_trace(const ir::Function& kernel) const {
  const Capabilities& traced = device_.capabilities();
  for (const ir::Op& op : kernel.ops) {
    const auto fail = [&](const std::string& problem) {
      throw Error(ErrorKind::device, problem, kernel.locations->chain(op.location));
    };
    const auto need = [&](Feature feature) {
      if (capabilities_.has(feature)) return;
      fail(fmt::format("it lacks {}; trace the kernel on a device without that", name(feature)));
    };
    if (op.code == Opcode::begin_copy || op.code == Opcode::commit_copies || op.code == Opcode::wait_for_copies) {
      need(Feature::asynchronous_copies);
    }
    if (op.code == Opcode::tile_fill || op.code == Opcode::tile_load) {
      need(Feature::cooperative_matrices);
      if (capabilities_.matrix_units != traced.matrix_units) fail("the kernel was traced for other matrix units");
    }
    if (op.code == Opcode::parallel && capabilities_.subgroup_size != traced.subgroup_size &&
        passes::runs_in_blocks(kernel, op)) {
      fail(fmt::format("it has subgroups of {}, and this loop was traced for those of {}", capabilities_.subgroup_size,
                       traced.subgroup_size));
    }
  }
}

void ModuleTarget::check_code(const runtime::CompiledKernel& code) const {
  for (const runtime::CompiledTask& task : code.tasks) {
    if (task.shape.block_size <= capabilities_.max_block_size) continue;
    throw Error(ErrorKind::device, fmt::format("it has no blocks of {} threads", task.shape.block_size));
  }
  if (description_.kind != Kind::cpu) return;
  runtime::CompiledKernel linked = code;
  deploy::link_objects(linked);
  std::ignore = runtime::cpu::make_backend(1)->load(std::move(linked));
}

runtime::CompiledKernel ModuleTarget::compile(const ir::Function& kernel) const {
  check_trace(kernel);
  runtime::CompiledKernel code = device_.state().generate(kernel, *compiler_);
  check_code(code);
  return code;
}

}  // namespace raddle::driver
