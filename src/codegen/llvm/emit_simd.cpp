// Ops that move values between lanes.
#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

#include "codegen/llvm/emission.h"
#include "codegen/llvm/x86.h"

namespace raddle::codegen {
namespace {

using llvm::Value;

/// A lane that may be anything is poison to LLVM. Other shuffles may see that, so that a chain of them still merges
/// into one; everything else sees it frozen.
Value* shuffle(llvm::IRBuilder<>& builder, Value* a, Value* b, const std::vector<int>& pattern) {
  bool has_poison = std::ranges::any_of(pattern, [](int lane) { return lane < 0; });
  for (Value** operand : {&a, &b}) {
    auto* frozen = llvm::dyn_cast<llvm::FreezeInst>(*operand);
    if (frozen == nullptr || !llvm::isa<llvm::ShuffleVectorInst>(frozen->getOperand(0))) continue;
    *operand = frozen->getOperand(0);
    has_poison = true;
  }
  Value* result = builder.CreateShuffleVector(a, b, pattern);
  return has_poison ? builder.CreateFreeze(result) : result;
}

Value* extract(Emission& emission, const ir::Op& op) {
  Value* vector = emission.operand(op, 0);
  if (!vector->getType()->isVectorTy()) return vector;
  Value* paired = emit_x86_extract(emission, op);
  return paired != nullptr ? paired : emission.builder.CreateExtractElement(vector, op.immediate);
}

Value* iota(Emission& emission, ir::Type type) {
  llvm::SmallVector<llvm::Constant*> lanes;
  for (unsigned lane = 0; lane < type.lanes; ++lane) {
    const Bits bits = bits_from_integer(type.scalar, lane);
    lanes.push_back(
        llvm::ConstantInt::get(emission.builder.getContext(), llvm::APInt(64, bits).trunc(bit_width(type.scalar))));
  }
  return type.is_vector() ? llvm::ConstantVector::get(lanes) : lanes.front();
}

/// Folds the upper half onto the lower until one lane is left, so each step means just what the combiner does.
Value* reduce_by_halves(Emission& emission, Opcode combiner, Scalar scalar, Value* vector, unsigned lanes) {
  auto& builder = emission.builder;
  if (lanes % 2 != 0) {
    Value* total = builder.CreateExtractElement(vector, std::uint64_t{0});
    for (unsigned lane = 1; lane < lanes; ++lane) {
      total = emit_combiner(emission, combiner, scalar, total, builder.CreateExtractElement(vector, lane));
    }
    return total;
  }
  const auto half = [&](unsigned first) {
    return builder.CreateShuffleVector(vector, llvm::createSequentialMask(first, lanes / 2, 0));
  };
  Value* lower = half(0);
  Value* folded = emit_combiner(emission, combiner, scalar, lower, half(lanes / 2));
  return reduce_by_halves(emission, combiner, scalar, folded, lanes / 2);
}

Value* reduce(Emission& emission, Opcode combiner, ir::Value vector) {
  const ir::Type type = emission.source.type(vector);
  if (!type.is_vector()) return emission[vector];
  Value* folded = emission.part(vector, 0);
  for (unsigned number = 1; number < emission.part_count(type); ++number) {
    folded = emit_combiner(emission, combiner, type.scalar, folded, emission.part(vector, number));
  }
  if (!is_mask(type)) return reduce_by_halves(emission, combiner, type.scalar, folded, emission.part_type(type).lanes);
  if (combiner == Opcode::bit_or) return emission.builder.CreateOrReduce(folded);
  return combiner == Opcode::bit_and ? emission.builder.CreateAndReduce(folded)
                                     : emission.builder.CreateXorReduce(folded);
}

Value* mask_bits(Emission& emission, ir::Value mask) {
  auto& builder = emission.builder;
  const ir::Type type = emission.source.type(mask);
  const unsigned lanes = emission.part_type(type).lanes;
  Value* all = builder.getInt64(0);
  for (unsigned number = 0; number < emission.part_count(type); ++number) {
    Value* bits = builder.CreateBitCast(emission.part(mask, number), builder.getIntNTy(lanes));
    all = builder.CreateOr(builder.CreateShl(builder.CreateZExt(bits, all->getType()), number * lanes), all);
  }
  return all;
}

}  // namespace

void emit_simd(Emission& emission, const ir::Op& op) {
  auto& builder = emission.builder;
  const ir::Type result = emission.source.type(op.result());
  const auto define = [&](Value* value) { emission.define(op.result(), value); };
  if (op.code == Opcode::iota) return define(iota(emission, result));
  if (op.code == Opcode::extract) return define(extract(emission, op));
  if (op.code == Opcode::reduce) return define(reduce(emission, op.combiner, emission.source.operand(op, 0)));
  if (op.code == Opcode::mask_bits) return define(mask_bits(emission, emission.source.operand(op, 0)));

  Value* first = emission.operand(op, 0);
  if (op.code == Opcode::shuffle) {
    define(shuffle(builder, first, emission.operand(op, 1), emission.source.patterns[op.immediate]));
  } else if (is_mask(result)) {
    Value* part = builder.CreateVectorSplat(emission.part_type(result).lanes, first);
    emission.define_parts(op.result(), Emission::Parts(emission.part_count(result), part));
  } else {
    define(result.is_vector() ? builder.CreateVectorSplat(result.lanes, first) : first);
  }
}

}  // namespace raddle::codegen
