#include "codegen/compiler.h"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/spirv/emit_task.h"
#include "ir/text.h"
#include "passes/gpu/merge_accesses.h"

namespace raddle::codegen {
namespace {

/// What SPIR-V for Vulkan has no instruction for, on any device.
constexpr std::array beyond_spirv{Feature::bfloat16,     Feature::any_width_bit_ops, Feature::signed_remainder,
                                  Feature::wide_vectors, Feature::narrow_atomics,    Feature::any_atomic_combiner,
                                  Feature::recursion,    Feature::external_code,     Feature::asynchronous_copies};

class SpirvCompiler final : public Compiler {
 public:
  explicit SpirvCompiler(const Capabilities& device) {
    target_.kind = passes::Target::Kind::gpu;
    target_.device = device;
    target_.names_members = false;
    target_.private_bytes = 8 << 10;  // Vulkan states no limit. NVIDIA's driver fails somewhere between 12 and 16 KB.
    for (const Feature feature : beyond_spirv) target_.device.remove(feature);
    for (const Opcode code : {Opcode::rsqrt, Opcode::exp, Opcode::log, Opcode::sin, Opcode::cos}) {
      target_.approximations.emplace_back(code, Scalar::f32);
    }
  }

  [[nodiscard]] const passes::Target& target() const override { return target_; }

  [[nodiscard]] std::string identity() const override {
    const auto& [subgroup_size, max_block_size, shared_bytes, processors, argument_bytes, matrix_units, missing] =
        target_.device;
    std::string text = fmt::format("spirv {} {} {} {} {} {:x}", subgroup_size, max_block_size, shared_bytes, processors,
                                   argument_bytes, missing);
    for (const auto& [input, rows, columns, depth] : matrix_units) {
      text += fmt::format(" {}:{}x{}x{}", name(input), rows, columns, depth);
    }
    return text;
  }

  runtime::CompiledKernel compile(const passes::Lowered& kernel) override {
    runtime::CompiledKernel compiled{.frame_bytes = kernel.frame_bytes, .frame_slot = kernel.frame_slot};
    for (const passes::Task& task : kernel.tasks) {
      spirv::TaskCode code = spirv::emit_task(final_form(task), task.shape, target_.device);
      compiled.local_bytes = std::max(compiled.local_bytes, code.local_bytes);
      compiled.tasks.push_back(std::move(code.task));
    }
    return compiled;
  }

  /// The driver does that.
  void link(runtime::CompiledKernel& /*kernel*/) override {}

  /// The IR that is emitted, nearly an op for an instruction, and easier to read than a disassembly.
  std::vector<std::string> assembly(const passes::Lowered& kernel) override {
    std::vector<std::string> texts;
    texts.reserve(kernel.tasks.size());
    for (const passes::Task& task : kernel.tasks) texts.push_back(ir::to_text(final_form(task)));
    return texts;
  }

 private:
  /// For CUDA, LLVM does this.
  [[nodiscard]] ir::Function final_form(const passes::Task& task) const {
    return passes::merge_accesses(task.function, target_.device);
  }

  passes::Target target_;
};

}  // namespace

std::unique_ptr<Compiler> make_spirv_compiler(const Capabilities& device) {
  return std::make_unique<SpirvCompiler>(device);
}

}  // namespace raddle::codegen
