// A task's functions and their control flow.
#include "codegen/llvm/emit_task.h"

#include <fmt/core.h>
#include <llvm/IR/Module.h>

#include <cstddef>
#include <map>

#include "codegen/llvm/bindings.h"
#include "codegen/llvm/emission.h"
#include "codegen/llvm/outline.h"
#include "raddle/core/error.h"
#include "runtime/cpu/worker.h"

namespace raddle::codegen {
namespace {

/// So few that a GPU holds them all at once, however many registers each takes.
bool has_few_threads(const runtime::LaunchShape& shape) {
  constexpr std::int64_t few = 1 << 14;
  const std::optional<std::int64_t> iterations = shape.iterations.constant();
  return iterations && *iterations <= few;
}

/// A block that several others lead to, each bringing values.
struct Join {
  llvm::BasicBlock* block;
  llvm::SmallVector<llvm::PHINode*> phis;
};

class TaskEmitter : Emission {
 public:
  TaskEmitter(const passes::Task& task, Isa isa, llvm::Module& module)
      : Emission(task.function, isa, module.getContext()),
        shape_(task.shape),
        module_(module),
        bindings_(*this, module) {}

  TaskCode run() {
    emit_routines();
    if (on_gpu()) {
      begin_gpu_entry();
    } else {
      begin_cpu_entry();
    }
    emit_region(ir::Function::body);
    // Streamed stores are weakly ordered even on x86.
    if (streams_) builder.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
    builder.CreateRetVoid();
    connect_parts(*function_, parts_);
    // A GPU's window is longer, since accesses that would merge must be in the same one.
    const int window = (on_gpu() ? 3 : 1) * (parts_.empty() ? 128 : 32);
    for (llvm::Function& function : module_) limit_scheduling_windows(function, window);

    TaskCode code{.parameter_slots = bindings_.slot_numbers(),
                  .dynamic_shared_bytes = bindings_.dynamic_shared_bytes(),
                  .has_parts = !parts_.empty()};
    for (const llvm::Instruction& instruction : function_->getEntryBlock()) {
      if (const auto* local = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
        code.local_bytes +=
            static_cast<std::int64_t>(module_.getDataLayout().getTypeAllocSize(local->getAllocatedType()));
      }
    }
    return code;
  }

 private:
  /// A routine takes the task's slots and its worker, then its own parameters.
  void emit_routines() {
    const auto types = [&](const ir::Values& values, llvm::SmallVector<llvm::Type*> all) {
      for (const ir::Value value : values) all.push_back(type(source.type(value)));
      return all;
    };
    llvm::SmallVector<llvm::Type*> hidden = bindings_.slot_types();
    hidden.push_back(builder.getPtrTy());
    for (const auto& [number, op] : source.routines()) {
      const ir::Region& body = source[op->regions[0]];
      auto* signature = llvm::FunctionType::get(llvm::StructType::get(builder.getContext(), types(body.yields, {})),
                                                types(body.arguments, hidden), false);
      routines_[number] = llvm::Function::Create(signature, llvm::Function::InternalLinkage,
                                                 "routine" + std::to_string(number), module_);
    }
    for (const auto& [number, op] : source.routines()) {
      const ir::Region& body = source[op->regions[0]];
      begin(routines_.at(number));
      llvm::Argument* argument = bindings_.bind_to_parameters(*function_);
      worker_ = argument++;
      for (const ir::Value parameter : body.arguments) define(parameter, argument++);
      emit_region(op->regions[0]);
      llvm::Value* results = llvm::Constant::getNullValue(function_->getReturnType());
      for (unsigned k = 0; k < body.yields.size(); ++k)
        results = builder.CreateInsertValue(results, (*this)[body.yields[k]], k);
      builder.CreateRet(results);
    }
  }

  void emit_call(const ir::Op& op) {
    llvm::SmallVector<llvm::Value*> arguments = bindings_.slot_values();
    arguments.push_back(worker_);
    for (const ir::Value argument : source.operands(op)) arguments.push_back((*this)[argument]);
    llvm::Value* results = builder.CreateCall(routines_.at(op.immediate), arguments);
    for (unsigned k = 0; k < op.result_count; ++k) define(op.result(k), builder.CreateExtractValue(results, k));
  }

  void begin_entry(llvm::ArrayRef<llvm::Type*> parameters) {
    auto* signature = llvm::FunctionType::get(builder.getVoidTy(), parameters, false);
    begin(llvm::Function::Create(signature, llvm::Function::ExternalLinkage, task_symbol, module_));
  }

  void begin(llvm::Function* function) {
    function_ = function;
    function_->addFnAttr(llvm::Attribute::NoUnwind);
    builder.SetInsertPoint(new_block());
    if (on_gpu()) return;
    function_->addFnAttr("prefer-vector-width", "512");
    function_->addFnAttr("min-legal-vector-width", "512");
    // So that a huge local array meets the stack's guard page instead of jumping over it.
    function_->addFnAttr("probe-stack", "inline-asm");
  }

  void begin_cpu_entry() {
    begin_entry({builder.getPtrTy(), builder.getPtrTy()});
    worker_ = function_->getArg(1);
    bindings_.bind_to_array(function_->getArg(0));
  }

  void begin_gpu_entry() {
    constexpr std::size_t max_parameters = 4096 / sizeof(Bits);
    const llvm::SmallVector<llvm::Type*> parameters = bindings_.slot_types();
    if (parameters.size() > max_parameters) {
      throw Error(ErrorKind::device, fmt::format("a loop of kernel '{}' uses {} arguments, and CUDA passes at most {}: "
                                                 "put some of them in an array",
                                                 source.name, parameters.size(), max_parameters));
    }
    begin_entry(parameters);
    worker_ = llvm::Constant::getNullValue(builder.getPtrTy());
    function_->setCallingConv(llvm::CallingConv::PTX_Kernel);
    function_->addFnAttr(llvm::Attribute::Convergent);
    function_->addFnAttr("nvvm.maxntid", std::to_string(shape_.block_size));
    // The assembler would spare registers to make room for more threads, and so keep fewer loads in flight.
    if (has_few_threads(shape_)) function_->addFnAttr("nvvm.minctasm", "1");
    bindings_.bind_to_parameters(*function_);
  }

  void emit_region(ir::RegionId region) {
    for (std::span<const ir::OpId> rest = source[region].ops; !rest.empty();) {
      const std::uint32_t length = part_lengths_[rest.front().index];
      length > 0 ? emit_part(rest.first(length)) : emit(source[rest.front()]);
      rest = rest.subspan(std::max(length, 1U));
    }
  }

  /// See `outline.h`.
  void emit_part(std::span<const ir::OpId> ops) {
    auto* signature = llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false);
    llvm::Function* part = parts_.emplace_back(llvm::Function::Create(signature, llvm::Function::InternalLinkage,
                                                                      "part" + std::to_string(parts_.size()), module_));
    part->addFnAttr(llvm::Attribute::NoInline);
    part->addParamAttr(0, llvm::Attribute::NoAlias);
    if (on_gpu()) part->addFnAttr(llvm::Attribute::Convergent);
    llvm::BasicBlock* caller = builder.CreateCall(part, llvm::PoisonValue::get(builder.getPtrTy()))->getParent();
    begin(part);
    for (const ir::OpId id : ops) emit(source[id]);
    builder.CreateRetVoid();
    function_ = caller->getParent();
    builder.SetInsertPoint(caller);
  }

  void emit(const ir::Op& op) {
    if (ir::is_lanewise(op.code)) return emit_lanewise(*this, op);
    streams_ |= op.code == Opcode::stream_lanes;
    switch (op.code) {
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic:
      case Opcode::load_lanes:
      case Opcode::store_lanes:
      case Opcode::stream_lanes:
      case Opcode::prefetch:
        return emit_access(*this, op);
      case Opcode::splat:
      case Opcode::iota:
      case Opcode::shuffle:
      case Opcode::extract:
      case Opcode::reduce:
      case Opcode::mask_bits:
        return emit_simd(*this, op);
      case Opcode::if_:
        return emit_if(op);
      case Opcode::for_:
        return emit_for(op);
      case Opcode::while_:
        return emit_while(op);
      case Opcode::exit:
        return emit_exit(op);
      case Opcode::routine:
        return;
      case Opcode::call:
        return emit_call(op);
      case Opcode::external:
        return emit_external(*this, op);
      case Opcode::global_thread:
        if (on_gpu()) return emit_thread_op(*this, op, shape_.block_size);
        [[fallthrough]];
      case Opcode::worker_index:
        return define(op.result(), worker_member(builder.getInt32Ty(), offsetof(runtime::cpu::Worker, index)));
      case Opcode::claim:
        return emit_claim(op);
      case Opcode::thread_index:
      case Opcode::block_index:
      case Opcode::block_count:
      case Opcode::barrier:
      case Opcode::subgroup_xor:
      case Opcode::subgroup_mask:
      case Opcode::subgroup_wait:
      case Opcode::subgroup_shuffle:
      case Opcode::subgroup_ballot:
      case Opcode::fence:
      case Opcode::copy_async:
      case Opcode::commit_copies:
      case Opcode::wait_for_copies:
        return emit_thread_op(*this, op, shape_.block_size);
      case Opcode::tile_fill:
      case Opcode::tile_load:
      case Opcode::tile_store:
      case Opcode::tile_multiply:
        return emit_tile_op(*this, op);
      default:
        throw Error(ErrorKind::internal, fmt::format("'{}' reached the emitter", name(op.code)));
    }
  }

  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(builder.getContext(), "", function_); }

  Join new_join(const ir::Values& values) {
    Join join{llvm::BasicBlock::Create(builder.getContext()), {}};
    for (const ir::Value value : values) {
      join.phis.push_back(llvm::PHINode::Create(held_type(source.type(value)), 2, "", join.block));
      hold(value, join.phis.back());
    }
    return join;
  }

  void enter(const Join& join) {
    join.block->insertInto(function_);
    builder.SetInsertPoint(join.block);
  }

  /// The join's block, for the branch that will end the current one. `values` fill the join's last phis.
  llvm::BasicBlock* lead_to(const Join& join, std::span<const ir::Value> values) {
    const auto phis = llvm::ArrayRef(join.phis).take_back(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) phis[i]->addIncoming(held(values[i]), builder.GetInsertBlock());
    return join.block;
  }

  void emit_if(const ir::Op& op) {
    const Join after = new_join(op.results());
    const std::array<llvm::BasicBlock*, 2> branches{new_block(), new_block()};
    builder.CreateCondBr(operand(op, 0), branches[0], branches[1]);
    for (std::size_t side = 0; side < 2; ++side) {
      branches[side]->moveAfter(builder.GetInsertBlock());
      builder.SetInsertPoint(branches[side]);
      emit_region(op.regions[side]);
      builder.CreateBr(lead_to(after, source[op.regions[side]].yields));
    }
    enter(after);
  }

  void emit_loop_body(const ir::Op& op, const Join& head, const Join& after) {
    enter(head);
    const Join* outer = std::exchange(after_loop_, &after);
    emit_region(op.regions[0]);
    after_loop_ = outer;
  }

  /// The test is at the bottom, with a copy before the loop, as LLVM's own loop passes would leave it.
  void emit_for(const ir::Op& op) {
    const ir::Region& body = source[op.regions[0]];
    const Join head = new_join(body.arguments);
    const Join after = new_join(op.results());
    const auto turn_or_leave = [&](llvm::Value* index, std::span<const ir::Value> carried) {
      head.phis[0]->addIncoming(index, builder.GetInsertBlock());
      llvm::Value* turns = builder.CreateICmpSLT(index, operand(op, 1));
      builder.CreateCondBr(turns, lead_to(head, carried), lead_to(after, carried));
    };
    turn_or_leave(operand(op, 0), source.operands(op).subspan(2));
    emit_loop_body(op, head, after);
    turn_or_leave(builder.CreateNSWAdd(head.phis[0], llvm::ConstantInt::get(head.phis[0]->getType(), 1)), body.yields);
    enter(after);
  }

  void emit_while(const ir::Op& op) {
    const ir::Region& body = source[op.regions[0]];
    const Join head = new_join(body.arguments);
    const Join after = new_join(op.results());
    builder.CreateBr(lead_to(head, source.operands(op)));
    emit_loop_body(op, head, after);
    builder.CreateBr(lead_to(head, body.yields));
    enter(after);
    if (!after.block->hasNPredecessors(0)) return;
    for (const ir::Value result : op.results()) {
      hold(result, llvm::Constant::getNullValue(held_type(source.type(result))));
    }
    for (llvm::PHINode* phi : after.phis) phi->eraseFromParent();
  }

  void emit_exit(const ir::Op& op) {
    llvm::BasicBlock* rest = new_block();
    llvm::Value* condition = operand(op, 0);
    builder.CreateCondBr(condition, lead_to(*after_loop_, source.operands(op).subspan(1)), rest);
    builder.SetInsertPoint(rest);
  }

  llvm::Value* worker_member(llvm::Type* member, std::size_t offset) {
    return builder.CreateLoad(member, builder.CreateConstGEP1_64(builder.getInt8Ty(), worker_, offset));
  }

  void emit_claim(const ir::Op& op) {
    llvm::Type* i64 = builder.getInt64Ty();
    auto* signature = llvm::FunctionType::get(llvm::StructType::get(i64, i64), {builder.getPtrTy(), i64, i64}, false);
    llvm::Value* claim = worker_member(builder.getPtrTy(), offsetof(runtime::cpu::Worker, claim));
    llvm::Value* piece = builder.CreateCall(signature, claim, {worker_, operand(op, 0), operand(op, 1)});
    for (const unsigned end : {0U, 1U}) define(op.result(end), builder.CreateExtractValue(piece, end));
  }

  const runtime::LaunchShape& shape_;
  llvm::Module& module_;
  Bindings bindings_;
  llvm::Function* function_ = nullptr;
  std::map<std::int64_t, llvm::Function*> routines_;
  const std::vector<std::uint32_t> part_lengths_ = choose_parts(source, isa);
  std::vector<llvm::Function*> parts_;
  bool streams_ = false;
  llvm::Value* worker_ = nullptr;
  const Join* after_loop_ = nullptr;
};

}  // namespace

TaskCode emit_task(const passes::Task& task, Isa isa, llvm::Module& module) {
  return TaskEmitter(task, isa, module).run();
}

}  // namespace raddle::codegen
