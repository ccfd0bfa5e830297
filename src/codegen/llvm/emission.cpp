#include "codegen/llvm/emission.h"

#include <llvm/Analysis/VectorUtils.h>

#include "passes/effects.h"

namespace raddle::codegen {
namespace {

/// Lanes of i32 whose signs are the mask. Logic on masks that came from such lanes is done on the lanes themselves.
llvm::Value* to_sign_bits(llvm::IRBuilder<>& builder, llvm::Value* mask) {
  auto* wide = llvm::cast<llvm::FixedVectorType>(mask->getType()->getWithNewBitWidth(32));
  if (auto* logic = llvm::dyn_cast<llvm::BinaryOperator>(mask); logic != nullptr && logic->isBitwiseLogicOp()) {
    llvm::Value* left = to_sign_bits(builder, logic->getOperand(0));
    return builder.CreateBinOp(logic->getOpcode(), left, to_sign_bits(builder, logic->getOperand(1)));
  }
  if (auto* test = llvm::dyn_cast<llvm::ICmpInst>(mask); test != nullptr &&
                                                         test->getPredicate() == llvm::ICmpInst::ICMP_SLT &&
                                                         test->getOperand(1) == llvm::Constant::getNullValue(wide)) {
    return test->getOperand(0);
  }
  if (llvm::Value* lane = llvm::getSplatValue(mask)) {
    return builder.CreateVectorSplat(wide->getNumElements(), builder.CreateSExt(lane, builder.getInt32Ty()));
  }
  return builder.CreateSExt(mask, wide);
}

}  // namespace

Emission::Emission(const ir::Function& source, Isa isa, llvm::LLVMContext& context)
    : source(source),
      isa(isa),
      builder(context),
      memories(source.memories.size()),
      uses(passes::count_uses(source)),
      divisors(on_gpu() && source.fast_math ? SharedDivisors(source) : SharedDivisors()),
      held_(source.values.size()) {}

llvm::Type* Emission::type(ir::Type type) {
  if (type.tile) return tile_type(*this, type);
  llvm::Type* lane = builder.getIntNTy(bit_width(type.scalar));
  if (type.scalar == Scalar::f32) lane = builder.getFloatTy();
  if (type.scalar == Scalar::f64) lane = builder.getDoubleTy();
  return type.is_vector() ? llvm::FixedVectorType::get(lane, type.lanes) : lane;
}

llvm::Value* Emission::operator[](ir::Value value) {
  const ir::Type of = source.type(value);
  if (!is_mask(of)) return held(value);
  Parts parts;
  for (unsigned number = 0; number < part_count(of); ++number) parts.push_back(part(value, number));
  return join(parts);
}

void Emission::define(ir::Value value, llvm::Value* whole) {
  const ir::Type of = source.type(value);
  if (!is_mask(of)) return hold(value, whole);
  Parts parts;
  for (unsigned number = 0; number < part_count(of); ++number) parts.push_back(cut(whole, of, number));
  define_parts(value, parts);
}

ir::Type Emission::part_type(ir::Type whole) const {
  const int native = vector_bytes(isa) / byte_size(Scalar::f32);
  return {whole.scalar, whole.lanes % native == 0 ? native : whole.lanes};
}

llvm::Value* Emission::part(ir::Value value, unsigned number) {
  const ir::Type of = source.type(value);
  if (!is_mask(of)) return cut(held(value), of, number);
  llvm::Value* lanes = builder.CreateExtractValue(held(value), number);
  return isa == Isa::avx512 ? lanes : builder.CreateIsNeg(lanes);
}

void Emission::define_parts(ir::Value value, const Parts& parts) {
  const ir::Type of = source.type(value);
  if (!is_mask(of)) return hold(value, join(parts));
  llvm::Value* all = llvm::PoisonValue::get(held_type(of));
  for (unsigned number = 0; number < parts.size(); ++number) {
    all = builder.CreateInsertValue(all, isa == Isa::avx512 ? parts[number] : to_sign_bits(builder, parts[number]),
                                    number);
  }
  hold(value, all);
}

llvm::Type* Emission::held_type(ir::Type of) {
  if (!is_mask(of)) return type(of);
  return llvm::ArrayType::get(type(part_type(of).with(isa == Isa::avx512 ? Scalar::u1 : Scalar::i32)), part_count(of));
}

llvm::Value* Emission::held(ir::Value value) {
  if (held_[value.index] == nullptr) {
    const ir::Type of = source.type(value);
    if (of.tile) return llvm::Constant::getNullValue(type(of));
    const int width = bit_width(of.scalar);
    const llvm::APInt bits = llvm::APInt(64, source.constant(value).value()).trunc(width);
    llvm::Type* integer = type(of.with(of.scalar == Scalar::u1 ? Scalar::u1 : integer_type(width, false)));
    define(value, builder.CreateBitCast(llvm::ConstantInt::get(integer, bits), type(of)));
  }
  return held_[value.index];
}

llvm::Value* Emission::cut(llvm::Value* whole, ir::Type of, unsigned number) {
  const unsigned lanes = part_type(of).lanes;
  return lanes == of.lanes ? whole
                           : builder.CreateShuffleVector(whole, llvm::createSequentialMask(number * lanes, lanes, 0));
}

llvm::Value* Emission::join(const Parts& parts) {
  return parts.size() == 1 ? parts.front() : llvm::concatenateVectors(builder, parts);
}

}  // namespace raddle::codegen
