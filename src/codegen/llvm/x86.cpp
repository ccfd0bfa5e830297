#include "codegen/llvm/x86.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>

namespace raddle::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;
using Operands = llvm::SmallVector<Value*, 2>;

constexpr int current_rounding = 4;

/// x86's instructions come in fixed widths, so the operands are padded or cut to suit. `emit` is told which width: 0
/// for 16 bytes, 1 for 32 and 2 for 64.
Value* in_native_widths(Emission& emission, Operands operands, llvm::function_ref<Value*(int, const Operands&)> emit) {
  auto& builder = emission.builder;
  llvm::Type* type = operands[0]->getType();
  const unsigned least = 128 / type->getScalarSizeInBits();
  if (!type->isVectorTy()) {
    for (Value*& operand : operands) operand = builder.CreateVectorSplat(least, operand);
    return builder.CreateExtractElement(in_native_widths(emission, operands, emit), std::uint64_t{0});
  }
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(type)->getNumElements();
  int size = 0;
  while ((least << size) < lanes && (16 << size) < vector_bytes(emission.isa)) ++size;
  const unsigned width = least << size;

  llvm::SmallVector<Value*> results;
  for (unsigned first = 0; first < lanes; first += width) {
    const unsigned taken = std::min(width, lanes - first);
    Operands pieces;
    for (Value* operand : operands) {
      Value* piece = builder.CreateShuffleVector(operand, llvm::createSequentialMask(first, taken, width - taken));
      pieces.push_back(taken < width ? builder.CreateFreeze(piece) : piece);
    }
    results.push_back(emit(size, pieces));
  }
  Value* whole = results.size() == 1 ? results[0] : llvm::concatenateVectors(builder, results);
  return builder.CreateShuffleVector(whole, llvm::createSequentialMask(0, lanes, 0));
}

bool is_x86(const Emission& emission) { return emission.isa != Isa::generic && !emission.on_gpu(); }

/// The mask that an AVX-512 intrinsic takes.
Value* every_lane(llvm::IRBuilder<>& builder, Value* vector) {
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
  return llvm::Constant::getAllOnesValue(builder.getIntNTy(std::max(lanes, 8U)));
}

}  // namespace

Value* emit_x86_rsqrt_estimate(Emission& emission, Value* whole) {
  auto& builder = emission.builder;
  return in_native_widths(emission, {whole}, [&](int size, const Operands& x) {
    constexpr std::array<intrinsic::ID, 2> older{intrinsic::x86_sse_rsqrt_ps, intrinsic::x86_avx_rsqrt_ps_256};
    constexpr std::array<intrinsic::ID, 3> newer{intrinsic::x86_avx512_rsqrt14_ps_128,
                                                 intrinsic::x86_avx512_rsqrt14_ps_256,
                                                 intrinsic::x86_avx512_rsqrt14_ps_512};
    if (emission.isa != Isa::avx512) return builder.CreateIntrinsic(older[size], {x[0]});
    return builder.CreateIntrinsic(newer[size], {x[0], x[0], every_lane(builder, x[0])});
  });
}

Value* emit_x86_extreme(Emission& emission, const ir::Op& op) {
  auto& builder = emission.builder;
  const Operands whole{emission.operand(op, 0), emission.operand(op, 1)};
  if (emission.isa != Isa::avx512 || !whole[0]->getType()->isVectorTy() ||
      std::ranges::any_of(whole, llvm::IsaPred<llvm::Constant>))
    return nullptr;
  return in_native_widths(emission, whole, [&](int size, const Operands& x) {
    constexpr std::array<intrinsic::ID, 3> singles{intrinsic::x86_avx512_mask_range_ps_128,
                                                   intrinsic::x86_avx512_mask_range_ps_256,
                                                   intrinsic::x86_avx512_mask_range_ps_512};
    constexpr std::array<intrinsic::ID, 3> doubles{intrinsic::x86_avx512_mask_range_pd_128,
                                                   intrinsic::x86_avx512_mask_range_pd_256,
                                                   intrinsic::x86_avx512_mask_range_pd_512};
    constexpr int with_its_own_sign = 4;
    Value* choice = builder.getInt32(with_its_own_sign | (op.code == Opcode::max ? 1 : 0));
    llvm::SmallVector<Value*> arguments{x[0], x[1], choice, x[0], every_lane(builder, x[0])};
    if (size == 2) arguments.push_back(builder.getInt32(current_rounding));
    return builder.CreateIntrinsic((x[0]->getType()->getScalarType()->isFloatTy() ? singles : doubles)[size],
                                   arguments);
  });
}

Value* emit_x86_truncation(Emission& emission, Value* whole) {
  auto& builder = emission.builder;
  if (!is_x86(emission) || !whole->getType()->isVectorTy() || !whole->getType()->getScalarType()->isFloatTy())
    return nullptr;
  return in_native_widths(emission, {whole}, [&](int size, const Operands& x) {
    if (size < 2) {
      return builder.CreateIntrinsic(size == 0 ? intrinsic::x86_sse2_cvttps2dq : intrinsic::x86_avx_cvtt_ps2dq_256,
                                     {x[0]});
    }
    Value* zeros = llvm::Constant::getNullValue(x[0]->getType()->getWithNewType(builder.getInt32Ty()));
    return builder.CreateIntrinsic(intrinsic::x86_avx512_mask_cvttps2dq_512,
                                   {x[0], zeros, every_lane(builder, x[0]), builder.getInt32(current_rounding)});
  });
}

Value* emit_x86_extract(Emission& emission, const ir::Op& op) {
  auto& builder = emission.builder;
  const ir::Type type = emission.source.type(emission.source.operand(op, 0));
  if (!is_x86(emission) || type.scalar != Scalar::i32 || type.lanes % 2 != 0) return nullptr;
  llvm::Type* word = builder.getInt64Ty();
  Value* pairs = builder.CreateBitCast(emission.operand(op, 0), llvm::FixedVectorType::get(word, type.lanes / 2));
  // An empty instruction, or LLVM would take the two out separately again.
  llvm::InlineAsm* hide = llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, false), "", "=r,0", false);
  llvm::CallInst* pair = builder.CreateCall(hide, {builder.CreateExtractElement(pairs, op.immediate / 2)});
  pair->setDoesNotAccessMemory();
  pair->setDoesNotThrow();
  pair->addFnAttr(llvm::Attribute::WillReturn);
  return builder.CreateTrunc(builder.CreateAShr(pair, 32 * (op.immediate % 2)), builder.getInt32Ty());
}

}  // namespace raddle::codegen
