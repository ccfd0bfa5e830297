#include "codegen/llvm/bindings.h"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>

#include "codegen/memory_rules.h"
#include "passes/effects.h"
#include "passes/gpu/spill_locals.h"
#include "raddle/core/error.h"

namespace raddle::codegen {

Bindings::Bindings(Emission& emission, llvm::Module& module)
    : emission_(emission), source_(emission.source), builder_(emission.builder), shared_(source_, module) {
  for (const ir::Op& op : source_.ops) {
    if (op.code != Opcode::param || emission.uses[op.result().index] == 0) continue;
    params_.push_back(&op);
    slots_.try_emplace(op.immediate);
  }
  source_.walk(ir::Function::body, [&](const ir::Op& op) {
    has_unseen_writes_ |= passes::is_opaque(source_, op);
    if (!passes::touches_memory(op)) return;
    used_memories_.insert(op.memory.index);
    const ir::Memory& memory = source_[op.memory];
    if (!comes_in_slot(memory)) return;
    slots_[memory.slot].is_address = true;
    if (passes::writes_memory(op)) written_.insert(alias_key(memory));
  });
}

std::vector<std::uint32_t> Bindings::slot_numbers() const {
  std::vector<std::uint32_t> numbers;
  numbers.reserve(slots_.size());
  for (const auto& [number, slot] : slots_) numbers.push_back(number);
  return numbers;
}

llvm::SmallVector<llvm::Type*> Bindings::slot_types() const {
  llvm::SmallVector<llvm::Type*> types;
  for (const auto& [number, slot] : slots_) types.push_back(type_of(slot));
  return types;
}

llvm::SmallVector<llvm::Value*> Bindings::slot_values() const {
  llvm::SmallVector<llvm::Value*> values;
  for (const auto& [number, slot] : slots_) values.push_back(slot.value);
  return values;
}

llvm::Argument* Bindings::bind_to_parameters(llvm::Function& function) {
  llvm::Argument* argument = function.arg_begin();
  for (auto& [number, slot] : slots_) slot.value = argument++;
  bind_memories();
  bind_params();
  return argument;
}

void Bindings::bind_to_array(llvm::Value* array) {
  for (auto& [number, slot] : slots_) {
    llvm::Value* address = builder_.CreateConstGEP1_64(builder_.getInt64Ty(), array, number);
    llvm::LoadInst* load = builder_.CreateLoad(type_of(slot), address);
    // Under pressure the register allocator may then load it again rather than spill it.
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(builder_.getContext(), {}));
    slot.value = load;
  }
  bind_memories();
  bind_params();
}

llvm::Type* Bindings::type_of(const Slot& slot) const {
  if (!slot.is_address) return builder_.getInt64Ty();
  return builder_.getPtrTy(emission_.on_gpu() ? global_space : 0);
}

void Bindings::bind_memories() {
  llvm::MDBuilder metadata(builder_.getContext());
  llvm::MDNode* root = metadata.createTBAARoot("raddle");
  for (const std::uint32_t index : used_memories_) {
    const ir::Memory& memory = source_.memories[index];
    MemoryHandle& handle = emission_.memories[index];
    if (!comes_in_slot(memory)) {
      handle = memory.space == ir::Space::shared ? shared_.reserve(memory) : MemoryHandle{reserve_local(memory)};
      continue;
    }
    handle.base = builder_.CreateConstGEP1_64(builder_.getInt8Ty(), slots_.at(memory.slot).value, memory.byte_offset);
    // Each alias group poses as a type, which is the cheapest way to tell LLVM that they are disjoint.
    llvm::MDNode* group = metadata.createTBAAScalarTypeNode(std::to_string(alias_key(memory)), root);
    handle.alias_tag = metadata.createTBAAStructTagNode(group, group, 0);
    handle.is_constant = !has_unseen_writes_ && !written_.contains(alias_key(memory));
  }
}

void Bindings::bind_params() {
  for (const ir::Op* param : params_) {
    llvm::Type* wanted = emission_.type(source_.type(param->result()));
    llvm::Value* bits = builder_.CreateBitOrPointerCast(slots_.at(param->immediate).value, builder_.getInt64Ty());
    bits = builder_.CreateTrunc(bits, builder_.getIntNTy(wanted->getScalarSizeInBits()));
    emission_.define(param->result(), builder_.CreateBitCast(bits, wanted));
  }
}

llvm::Value* Bindings::reserve_local(const ir::Memory& memory) {
  constexpr std::int64_t half_the_usual_stack = 4 << 20;
  const std::int64_t limit = emission_.on_gpu() ? passes::max_gpu_local_bytes : half_the_usual_stack;
  const auto bytes = std::max<std::int64_t>(memory.layout.span(), 1) * byte_size(memory.scalar);
  local_bytes_ += bytes;
  if (local_bytes_ > limit) {
    const auto uses_it = [&](const ir::Op& op) { return op.memory && &source_[op.memory] == &memory; };
    const auto use = std::ranges::find_if(source_.ops, uses_it);
    throw Error(ErrorKind::device, too_many_local_bytes(source_, limit),
                source_.locations->chain(use == source_.ops.end() ? ir::LocationId() : use->location));
  }
  llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::Type* storage = llvm::ArrayType::get(builder_.getInt8Ty(), bytes);
  llvm::AllocaInst* local = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(storage);
  local->setAlignment(llvm::Align(emission_.on_gpu() ? 16 : 64));
  return local;
}

}  // namespace raddle::codegen
