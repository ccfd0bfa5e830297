// What the parts of the emitter share. None of them lets poison escape: every op of ours is defined on every input.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "codegen/llvm/machine.h"
#include "ir/function.h"

namespace raddle::codegen {

/// The address spaces of NVPTX.
inline constexpr unsigned global_space = 1;
inline constexpr unsigned shared_space = 3;

/// How to reach one of the task's memories.
struct MemoryHandle {
  llvm::Value* base = nullptr;
  llvm::MDNode* alias_tag = nullptr;
  bool is_constant = false;  ///< Nothing writes it while the task runs.
};

/// One task on its way to LLVM IR. An f16 is held as an i16, since nothing but conversions looks inside it.
class Emission {
 public:
  Emission(const ir::Function& source, Isa isa, llvm::LLVMContext& context);

  [[nodiscard]] bool on_gpu() const { return isa == Isa::ptx; }
  llvm::Type* type(ir::Type type);
  llvm::Value* operator[](ir::Value value);
  llvm::Value* operand(const ir::Op& op, std::uint32_t number) { return (*this)[source.operand(op, number)]; }
  void define(ir::Value value, llvm::Value* emitted);

  // A value as it passes between basic blocks. Where there are no mask registers, LLVM would pack a mask into the
  // narrowest lanes at each boundary and unpack it after, so there it travels as the 32-bit lanes that compares give.
  llvm::Type* travelling_type(ir::Type type);
  llvm::Value* travelling(ir::Value value);
  void define_travelling(ir::Value value, llvm::Value* emitted) { values_[value.index] = {nullptr, nullptr, emitted}; }

  const ir::Function& source;
  const Isa isa;
  llvm::IRBuilder<> builder;
  std::vector<MemoryHandle> memories;
  std::vector<bool> is_used;  ///< For each value.

 private:
  struct Emitted {
    llvm::Value* value = nullptr;
    llvm::BasicBlock* block = nullptr;  ///< Where `value` may be used, if it differs from `travelling`.
    llvm::Value* travelling = nullptr;
  };

  [[nodiscard]] bool travels_wide(ir::Type type) const;

  std::vector<Emitted> values_;
};

/// Elementwise ops, `select`, `convert` and `bit_cast`.
llvm::Value* emit_lanewise(Emission& emission, const ir::Op& op);
/// The hardware's approximation of an f32 op, for `fast_math`; null if there is none.
llvm::Value* emit_approximation(Emission& emission, const ir::Op& op);
/// What an atomic or a reduction does to two values.
llvm::Value* emit_combiner(Emission& emission, Opcode combiner, Scalar scalar, llvm::Value* a, llvm::Value* b);
/// `splat`, `iota`, `shuffle`, `extract`, `reduce` and `mask_bits`.
llvm::Value* emit_simd(Emission& emission, const ir::Op& op);
/// Loads, stores and atomics. Null for a store.
llvm::Value* emit_access(Emission& emission, const ir::Op& op);

}  // namespace raddle::codegen
