#include "codegen/llvm/machine.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/BuryPointer.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>

#include <algorithm>

#include "codegen/llvm/emit_task.h"
#include "codegen/llvm/ptx_errata.h"
#include "raddle/core/error.h"
#include "runtime/fork.h"
#include "runtime/interrupt.h"
#include "runtime/side_by_side.h"

namespace raddle::codegen {
namespace {

/// LLVM would end the process, as it does for an intrinsic that the processor lacks. It was built without exceptions,
/// so whatever this unwinds through is left half changed, and must be neither used nor destroyed.
struct GaveUp {
  std::string reason;
};

const llvm::Target& find_target(const llvm::Triple& triple) {
  [[maybe_unused]] static const bool registered = [] {
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) { throw GaveUp{reason}; });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmParser();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return true;
  }();
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (target == nullptr) throw Error(ErrorKind::device, "LLVM cannot compile for this machine: " + problem);
  return *target;
}

bool knows_model(const std::string& triple_name, const std::string& model) {
  const llvm::Triple triple(triple_name);
  const std::unique_ptr<llvm::MCSubtargetInfo> any(find_target(triple).createMCSubtargetInfo(triple, "", ""));
  return any->isCPUStringValid(model);
}

/// Without a handler, LLVM ends the process on an error.
void collect_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

/// LLVM cannot be left midway without leaking all that it holds. So after an interrupt this empties the functions
/// that are still to come, and LLVM hurries to the end.
class HeedInterrupt final : public llvm::FunctionPass {
 public:
  explicit HeedInterrupt(bool& has_emptied) : FunctionPass(id), has_emptied_(has_emptied) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }

  bool runOnFunction(llvm::Function& finished) override {
    if (has_emptied_ || !runtime::interrupt_flag()) return false;
    has_emptied_ = true;
    for (llvm::Function& later : llvm::make_range(std::next(finished.getIterator()), finished.getParent()->end())) {
      if (later.isDeclaration()) continue;
      later.dropAllReferences();
      llvm::IRBuilder<>(llvm::BasicBlock::Create(later.getContext(), "", &later)).CreateUnreachable();
    }
    return false;
  }

 private:
  static inline char id = 0;
  bool& has_emptied_;
};

/// With VBMI, LLVM 22 never finishes lowering some shuffles of 64 bytes, such as those that interleave RGB.
void avoid_endless_shuffles(const ir::Function& task, llvm::Module& module, const std::string& features) {
  const auto is_at_risk = [&](const ir::Op& op) {
    return op.code == Opcode::shuffle &&
           std::max(task.type(op.result()).lanes, task.type(task.operand(op, 0)).lanes) >= 64;
  };
  if (std::ranges::none_of(task.ops, is_at_risk)) return;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) function.addFnAttr("target-features", features + ",-avx512vbmi");
  }
}

/// Our own passes have optimised the code already, so this adds only what they leave to the target. The pass manager
/// is the one that code generation needs anyway, and it sets up no analysis that these passes do not use.
void add_optimisations(llvm::legacy::PassManager& passes, Isa isa, const ir::Function& task) {
  // Unrolling turns the subscripts of a small local array into constants, and then it can live in registers.
  const bool has_local_arrays = std::ranges::any_of(
      task.ops, [&](const ir::Op& op) { return op.memory && task[op.memory].space == ir::Space::local; });
  if (has_local_arrays) passes.add(llvm::createSROAPass());
  if (isa == Isa::ptx || has_local_arrays) {
    constexpr int unless_set = -1;
    const int partly = isa == Isa::ptx ? unless_set : 0;
    passes.add(llvm::createCFGSimplificationPass());
    passes.add(llvm::createLoopUnrollPass(2, false, false, unless_set, unless_set, partly, partly, 0, 0));
  }
  if (has_local_arrays) passes.add(llvm::createSROAPass());
  if (isa == Isa::ptx) passes.add(llvm::createInstructionCombiningPass());
  passes.add(llvm::createDeadCodeEliminationPass());
  passes.add(llvm::createCFGSimplificationPass());
}

}  // namespace

Machine::Processor Machine::Processor::host(const std::string& model) {
  Processor processor{llvm::sys::getProcessTriple(), model, {}};
  if (model.empty()) {
    processor.model = llvm::sys::getHostCPUName();
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      if (!processor.features.empty()) processor.features += ',';
      processor.features += (feature.second ? "+" : "-") + feature.first().str();
    }
  } else if (!knows_model(processor.triple, model)) {
    throw Error(ErrorKind::argument, "LLVM knows no processor called '" + model + "'");
  }
  return processor;
}

Machine::Processor Machine::Processor::gpu(int compute_capability) {
  // PTX for an older GPU runs on a newer one. LLVM picks the lowest version of PTX that serves the model,
  // and for the oldest that lacks `activemask`.
  const std::string triple = "nvptx64-nvidia-cuda";
  constexpr int oldest = 60;
  for (int capability = compute_capability; capability >= oldest; --capability) {
    const std::string model = "sm_" + std::to_string(capability);
    if (knows_model(triple, model)) return {triple, model, capability < 75 ? "+ptx63" : ""};
  }
  throw Error(ErrorKind::device, "the GPU is too old: Raddle needs compute capability 6.0 or later");
}

Machine::Machine(Processor processor, bool verify) : processor_(std::move(processor)), verify_(verify) {
  const runtime::ForkDelay delay;
  const llvm::Triple triple(processor_.triple);
  if (triple.isNVPTX()) {
    isa_ = Isa::ptx;
  } else if (triple.isX86()) {
    isa_ = has("+avx") ? Isa::avx : Isa::sse;
    if (has("+avx512vl")) isa_ = Isa::avx512;
  }
}

Machine::~Machine() = default;

bool Machine::has(const char* feature) { return lease()->getMCSubtargetInfo()->checkFeatures(feature); }

std::shared_ptr<llvm::TargetMachine> Machine::lease() {
  const auto give_back = [this](llvm::TargetMachine* machine) {
    const std::scoped_lock lock(mutex_);
    idle_.emplace_back(machine);
  };
  llvm::TargetMachine* machine = nullptr;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    machine = idle_.back().release();
    idle_.pop_back();
  }
  if (machine == nullptr) {
    const llvm::Triple triple(processor_.triple);
    machine = find_target(triple).createTargetMachine(triple, processor_.model, processor_.features, {},
                                                      llvm::Reloc::PIC_, llvm::CodeModel::Small);
  }
  return {machine, give_back};
}

struct Machine::Job {
  std::shared_ptr<llvm::TargetMachine> machine;
  std::string errors;
  llvm::LLVMContext context;
  llvm::Module module{"raddle", context};
  llvm::SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream output{bytes};
  llvm::legacy::PassManager passes;
};

TaskCode Machine::compile(const passes::Task& task, Output output) {
  auto job = std::make_unique<Job>();
  job->machine = lease();
  std::string problem;
  try {
    TaskCode code = run(*job, task, output);
    if (job->errors.empty()) return code;
    problem = job->errors;
  } catch (const GaveUp& failure) {
    llvm::BuryPointer(std::move(job));
    problem = failure.reason;
  } catch (const std::bad_alloc&) {
    llvm::BuryPointer(std::move(job));
    throw;
  }
  // The fault lies with the user's code if there is any, and most likely with the first piece.
  const ir::Function& function = task.function;
  const auto culprit = std::ranges::find(function.ops, Opcode::external, &ir::Op::code);
  if (culprit == function.ops.end()) throw Error(ErrorKind::internal, "LLVM could not compile a kernel: " + problem);
  throw Error(ErrorKind::syntax, "LLVM could not compile external code: " + problem,
              function.locations->chain(culprit->location));
}

TaskCode Machine::run(Job& job, const passes::Task& task, Output output) const {
  auto& [machine, errors, context, module, bytes, stream, passes] = job;
  context.setDiscardValueNames(true);
  context.setDiagnosticHandlerCallBack(collect_error, &errors);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());

  TaskCode code = emit_task(task, isa_, module);
  if (isa_ == Isa::avx512) avoid_endless_shuffles(task.function, module, processor_.features);
  const bool has_externals = !task.function.externals.empty();
  if (llvm::raw_string_ostream faults(errors); (verify_ || has_externals) && llvm::verifyModule(module, &faults)) {
    return code;
  }

  passes.add(new llvm::TargetLibraryInfoWrapperPass(module.getTargetTriple()));
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine->getTargetIRAnalysis()));
  if (has_externals) passes.add(llvm::createAlwaysInlinerLegacyPass());
  add_optimisations(passes, isa_, task.function);
  bool is_interrupted = false;
  passes.add(new HeedInterrupt(is_interrupted));
  const auto type = output == Output::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, type)) {
    throw Error(ErrorKind::internal, "LLVM cannot emit code for " + processor_.triple);
  }
  passes.add(new HeedInterrupt(is_interrupted));
  passes.run(module);
  if (is_interrupted) throw Interrupted();
  code.bytes.assign(bytes.begin(), bytes.end());
  if (isa_ == Isa::ptx) code.bytes = avoid_ptx_errata(code.bytes);
  return code;
}

std::vector<TaskCode> Machine::compile(const std::vector<passes::Task>& tasks, Output output) {
  const runtime::ForkDelay delay;  // LLVM has locks of its own.
  std::vector<std::size_t> sizes;
  sizes.reserve(tasks.size());
  for (const passes::Task& task : tasks) sizes.push_back(task.function.ops.size());
  // Below this, a task takes less time to compile than another thread takes to set LLVM up.
  constexpr std::size_t ops_worth_a_thread = 100;
  std::vector<TaskCode> codes(tasks.size());
  runtime::side_by_side(sizes, ops_worth_a_thread,
                        [&](std::size_t task) { codes[task] = compile(tasks[task], output); });
  return codes;
}

}  // namespace raddle::codegen
