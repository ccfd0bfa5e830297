// What the parts of the emitter share. None of them lets poison escape: every op of ours is defined on every input.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "codegen/llvm/machine.h"
#include "codegen/llvm/ptx_division.h"
#include "ir/function.h"

namespace raddle::codegen {

/// The address spaces of NVPTX.
inline constexpr unsigned global_space = 1;
inline constexpr unsigned shared_space = 3;

/// How to reach one of the task's memories.
struct MemoryHandle {
  llvm::Value* base = nullptr;
  llvm::MDNode* alias_tag = nullptr;
  bool is_constant = false;    ///< Nothing writes it while the task runs.
  int swizzled_row_bytes = 0;  ///< See `shared_memory.h`.
};

constexpr bool is_mask(ir::Type type) { return type.scalar == Scalar::u1 && type.is_vector(); }

/// One task on its way to LLVM IR. An f16 is held as an i16, since nothing but conversions looks inside it.
///
/// LLVM would keep the mask of a gang in one register, packing the results of compares and unpacking them for each
/// select. So a mask is held as an array of parts, one for each native vector, and where there are no mask registers a
/// part is the signs of 32-bit lanes, as compares give it and blends take it.
class Emission {
 public:
  using Parts = llvm::SmallVector<llvm::Value*, 4>;

  Emission(const ir::Function& source, Isa isa, llvm::LLVMContext& context);

  [[nodiscard]] bool on_gpu() const { return isa == Isa::ptx; }

  // Whole values.
  llvm::Type* type(ir::Type type);
  llvm::Value* operator[](ir::Value value);
  llvm::Value* operand(const ir::Op& op, std::uint32_t number) { return (*this)[source.operand(op, number)]; }
  void define(ir::Value value, llvm::Value* whole);

  // Any vector, a native vector's lanes at a time.
  [[nodiscard]] ir::Type part_type(ir::Type whole) const;
  [[nodiscard]] unsigned part_count(ir::Type whole) const { return whole.lanes / part_type(whole).lanes; }
  llvm::Value* part(ir::Value value, unsigned number);
  void define_parts(ir::Value value, const Parts& parts);

  // Values as they are held, which is how control flow carries them.
  llvm::Type* held_type(ir::Type of);
  llvm::Value* held(ir::Value value);
  void hold(ir::Value value, llvm::Value* emitted) { held_[value.index] = emitted; }

  const ir::Function& source;
  const Isa isa;
  llvm::IRBuilder<> builder;
  std::vector<MemoryHandle> memories;
  const std::vector<std::uint32_t> uses;  ///< Of each value.
  SharedDivisors divisors;                ///< Only on a GPU, under `fast_math`.

 private:
  llvm::Value* cut(llvm::Value* whole, ir::Type of, unsigned number);
  llvm::Value* join(const Parts& parts);

  std::vector<llvm::Value*> held_;
};

/// Elementwise ops, `select`, `convert` and `bit_cast`.
void emit_lanewise(Emission& emission, const ir::Op& op);
/// The hardware's approximation of an op, for `fast_math`; null if there is none.
llvm::Value* emit_approximation(Emission& emission, const ir::Op& op);
/// What an atomic or a reduction does to two values.
llvm::Value* emit_combiner(Emission& emission, Opcode combiner, Scalar scalar, llvm::Value* a, llvm::Value* b);
/// `splat`, `iota`, `shuffle`, `extract`, `reduce` and `mask_bits`.
void emit_simd(Emission& emission, const ir::Op& op);
/// The ops by which a GPU thread finds its place, and works with others.
void emit_thread_op(Emission& emission, const ir::Op& op, int block_size);
/// The `tile_` ops, and what holds a tile in each lane.
void emit_tile_op(Emission& emission, const ir::Op& op);
llvm::Type* tile_type(Emission& emission, ir::Type tile);
/// An `external` op, whose code it adds to the module. Throws at the op if that code is not what the op takes it for.
void emit_external(Emission& emission, const ir::Op& op);
/// Loads, stores and atomics.
void emit_access(Emission& emission, const ir::Op& op);

}  // namespace raddle::codegen
