#include "codegen/compiler.h"
#include "codegen/llvm/linker.h"
#include "codegen/llvm/machine.h"

namespace raddle::codegen {
namespace {

class LlvmCompiler : public Compiler {
 public:
  LlvmCompiler(Machine::Processor processor, bool verify) : machine(std::move(processor), verify) {}

  [[nodiscard]] const passes::Target& target() const final { return description; }

  std::vector<std::string> assembly(const passes::Lowered& kernel) final {
    std::vector<std::string> texts;
    for (TaskCode& code : machine.compile(kernel.tasks, Machine::Output::assembly)) {
      texts.push_back(std::move(code.bytes));
    }
    return texts;
  }

 protected:
  static runtime::CompiledKernel without_code(const passes::Lowered& kernel) {
    runtime::CompiledKernel compiled{.frame_bytes = kernel.frame_bytes, .frame_slot = kernel.frame_slot};
    for (const passes::Task& task : kernel.tasks) compiled.tasks.push_back({.shape = task.shape});
    return compiled;
  }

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

  runtime::CompiledKernel compile(const passes::Lowered& kernel) override {
    runtime::CompiledKernel compiled = without_code(kernel);
    const std::vector<TaskCode> objects = machine.compile(kernel.tasks, Machine::Output::object);
    auto mappings = std::make_shared<std::vector<std::shared_ptr<void>>>();
    for (std::size_t i = 0; i < objects.size(); ++i) {
      Linker::Linked linked = linker_.link(objects[i].bytes, task_symbol);
      compiled.tasks[i].function = reinterpret_cast<runtime::cpu::TaskFunction>(linked.entry);
      mappings->push_back(std::move(linked.code));
    }
    compiled.code = std::move(mappings);
    return compiled;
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
  }

  runtime::CompiledKernel compile(const passes::Lowered& kernel) override {
    runtime::CompiledKernel compiled = without_code(kernel);
    std::vector<TaskCode> codes = machine.compile(kernel.tasks, Machine::Output::assembly);
    for (std::size_t i = 0; i < codes.size(); ++i) {
      compiled.tasks[i].ptx = std::move(codes[i].bytes);
      compiled.tasks[i].symbol = task_symbol;
      compiled.tasks[i].parameter_slots = std::move(codes[i].parameter_slots);
    }
    return compiled;
  }
};

}  // namespace

std::unique_ptr<Compiler> make_cpu_compiler(const std::string& model, int workers, bool verify) {
  return std::make_unique<CpuCompiler>(model, workers, verify);
}

std::unique_ptr<Compiler> make_cuda_compiler(int compute_capability, bool verify) {
  return std::make_unique<CudaCompiler>(compute_capability, verify);
}

}  // namespace raddle::codegen
