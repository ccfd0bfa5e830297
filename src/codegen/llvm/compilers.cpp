#include <algorithm>
#include <utility>

#include "codegen/compiler.h"
#include "codegen/llvm/linker.h"
#include "codegen/llvm/machine.h"

namespace raddle::codegen {
namespace {

class LlvmCompiler : public Compiler {
 public:
  LlvmCompiler(Machine::Processor processor, bool verify) : machine(std::move(processor), verify) {}

  [[nodiscard]] const passes::Target& target() const final { return description; }

  [[nodiscard]] std::string identity() const final {
    const auto& [triple, model, features] = machine.processor();
    return triple + ' ' + model + ' ' + features + ' ' + std::to_string(description.workers);
  }

  runtime::CompiledKernel compile(const passes::Lowered& kernel) final {
    runtime::CompiledKernel compiled{.frame_bytes = kernel.frame_bytes, .frame_slot = kernel.frame_slot};
    for (TaskCode& code : machine.compile(kernel.tasks, machine.loadable_output())) {
      compiled.local_bytes = std::max(compiled.local_bytes, code.local_bytes);
      compiled.tasks.push_back({.shape = kernel.tasks[compiled.tasks.size()].shape,
                                .code = std::move(code.bytes),
                                .symbol = task_symbol,
                                .parameter_slots = std::move(code.parameter_slots),
                                .dynamic_shared_bytes = code.dynamic_shared_bytes,
                                .has_parts = code.has_parts});
    }
    return compiled;
  }

  std::vector<std::string> assembly(const passes::Lowered& kernel) final {
    std::vector<std::string> texts;
    for (TaskCode& code : machine.compile(kernel.tasks, Machine::Output::assembly)) {
      texts.push_back(std::move(code.bytes));
    }
    return texts;
  }

 protected:
  Machine machine;
  passes::Target description;
};

class CpuCompiler final : public LlvmCompiler {
 public:
  CpuCompiler(const std::string& model, int workers, bool verify)
      : LlvmCompiler(Machine::Processor::host(model), verify) {
    const Isa isa = machine.isa();
    description.workers = workers;
    description.vector_bytes = vector_bytes(isa);
    description.vector_registers = isa == Isa::sse || isa == Isa::avx ? 16 : 32;
    if (isa == Isa::generic) return;
    description.has_fast_gather = isa == Isa::avx512 || machine.has("+fast-gather");
    description.approximations = {{Opcode::rsqrt, Scalar::f32}};
  }

  void link(runtime::CompiledKernel& kernel) override {
    auto mappings = std::make_shared<std::vector<std::shared_ptr<void>>>();
    for (runtime::CompiledTask& task : kernel.tasks) {
      Linker::Linked linked = linker_.link(std::exchange(task.code, {}), task.symbol.c_str());
      task.function = reinterpret_cast<runtime::cpu::TaskFunction>(linked.entry);
      mappings->push_back(std::move(linked.code));
    }
    kernel.mapping = std::move(mappings);
  }

 private:
  Linker linker_;
};

class CudaCompiler final : public LlvmCompiler {
 public:
  CudaCompiler(int compute_capability, bool verify)
      : LlvmCompiler(Machine::Processor::gpu(compute_capability), verify) {
    description.kind = passes::Target::Kind::gpu;
    for (const Opcode code : {Opcode::rsqrt, Opcode::exp, Opcode::log, Opcode::sin, Opcode::cos}) {
      description.approximations.emplace_back(code, Scalar::f32);
    }
    description.approximations.emplace_back(Opcode::rsqrt, Scalar::f64);
  }

  /// The driver does that.
  void link(runtime::CompiledKernel& /*kernel*/) override {}
};

}  // namespace

std::unique_ptr<Compiler> make_cpu_compiler(const std::string& model, int workers, bool verify) {
  return std::make_unique<CpuCompiler>(model, workers, verify);
}

std::unique_ptr<Compiler> make_cuda_compiler(int compute_capability, bool verify) {
  return std::make_unique<CudaCompiler>(compute_capability, verify);
}

}  // namespace raddle::codegen
