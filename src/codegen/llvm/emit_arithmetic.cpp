// Ops that work lane by lane.
#include <fmt/core.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <cmath>

#include "codegen/llvm/emission.h"
#include "codegen/llvm/x86.h"
#include "raddle/core/error.h"

namespace raddle::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

[[noreturn]] void unexpected(Opcode code, Scalar scalar) {
  throw Error(ErrorKind::internal, fmt::format("'{}' of {} reached the emitter", name(code), name(scalar)));
}

Value* integer_like(Value* model, std::int64_t value) { return llvm::ConstantInt::getSigned(model->getType(), value); }
Value* real_like(Value* model, double value) { return llvm::ConstantFP::get(model->getType(), value); }
llvm::Type* lanes_of(Value* model, llvm::Type* lane) { return model->getType()->getWithNewType(lane); }

/// An f16 or bf16 as an f32. Few processors convert bf16, and it takes only integer ops.
Value* widen(llvm::IRBuilder<>& builder, Value* bits, Scalar from) {
  llvm::Type* single = lanes_of(bits, builder.getFloatTy());
  if (from == Scalar::f16) {
    return builder.CreateFPExt(builder.CreateBitCast(bits, lanes_of(bits, builder.getHalfTy())), single);
  }
  Value* word = builder.CreateZExt(bits, lanes_of(bits, builder.getInt32Ty()));
  return builder.CreateBitCast(builder.CreateShl(word, 16), single);
}

Value* narrow(llvm::IRBuilder<>& builder, Value* single, Scalar to) {
  llvm::Type* bits = lanes_of(single, builder.getInt16Ty());
  if (to == Scalar::f16) {
    return builder.CreateBitCast(builder.CreateFPTrunc(single, lanes_of(single, builder.getHalfTy())), bits);
  }
  Value* word = builder.CreateBitCast(single, lanes_of(single, builder.getInt32Ty()));
  Value* is_odd = builder.CreateAnd(builder.CreateLShr(word, 16), 1);
  Value* rounded = builder.CreateAdd(builder.CreateAdd(word, integer_like(word, 0x7fff)), is_odd);
  Value* quiet = builder.CreateOr(word, 0x400000);
  Value* chosen = builder.CreateSelect(builder.CreateFCmpUNO(single, single), quiet, rounded);
  return builder.CreateTrunc(builder.CreateLShr(chosen, 16), bits);
}

/// A min or max that also puts -0 below 0. `llvm.maximumnum` means the same, but for scalars on AVX-512 LLVM 22 lets a
/// NaN through it when the other operand is known to be a number.
Value* exact_extreme(llvm::IRBuilder<>& builder, Opcode code, Value* a, Value* b) {
  const bool is_min = code == Opcode::min;
  llvm::Type* bits = lanes_of(a, builder.getIntNTy(a->getType()->getScalarSizeInBits()));
  Value* tied = builder.CreateBinOp(is_min ? llvm::Instruction::Or : llvm::Instruction::And,
                                    builder.CreateBitCast(a, bits), builder.CreateBitCast(b, bits));
  Value* b_wins =
      builder.CreateOr(is_min ? builder.CreateFCmpOLT(b, a) : builder.CreateFCmpOGT(b, a), builder.CreateFCmpUNO(a, a));
  Value* winner = builder.CreateSelect(b_wins, b, a);
  return builder.CreateSelect(builder.CreateFCmpOEQ(a, b), builder.CreateBitCast(tied, a->getType()), winner);
}

Value* real_op(Emission& emission, Opcode code, Scalar scalar, llvm::ArrayRef<Value*> x) {
  auto& builder = emission.builder;
  llvm::FastMathFlags flags;
  flags.setAllowContract(emission.source.fast_math);
  const bool is_fast = emission.source.fast_math;
  const auto call = [&](intrinsic::ID id) { return builder.CreateIntrinsic(id, {x[0]->getType()}, x); };
  // clang-format off
  switch (code) {
    case Opcode::neg:   return builder.CreateFNeg(x[0]);
    case Opcode::add:   return builder.CreateFAddFMF(x[0], x[1], flags);
    case Opcode::sub:   return builder.CreateFSubFMF(x[0], x[1], flags);
    case Opcode::mul:   return builder.CreateFMulFMF(x[0], x[1], flags);
    case Opcode::div:   return builder.CreateFDiv(x[0], x[1]);
    case Opcode::eq:    return builder.CreateFCmpOEQ(x[0], x[1]);
    case Opcode::ne:    return builder.CreateFCmpUNE(x[0], x[1]);
    case Opcode::lt:    return builder.CreateFCmpOLT(x[0], x[1]);
    case Opcode::le:    return builder.CreateFCmpOLE(x[0], x[1]);
    case Opcode::abs:   return call(intrinsic::fabs);
    case Opcode::min:   return is_fast ? call(intrinsic::minnum) : exact_extreme(builder, code, x[0], x[1]);
    case Opcode::max:   return is_fast ? call(intrinsic::maxnum) : exact_extreme(builder, code, x[0], x[1]);
    case Opcode::fma:   return call(intrinsic::fma);
    case Opcode::floor: return call(intrinsic::floor);
    case Opcode::ceil:  return call(intrinsic::ceil);
    case Opcode::trunc: return call(intrinsic::trunc);
    case Opcode::rint:  return call(intrinsic::rint);
    case Opcode::sqrt:  return call(intrinsic::sqrt);
    default:            unexpected(code, scalar);
  }
  // clang-format on
}

Value* integer_op(llvm::IRBuilder<>& builder, Opcode code, Scalar scalar, llvm::ArrayRef<Value*> x) {
  const bool is_signed = is_signed_integer(scalar);
  const auto call = [&](intrinsic::ID id, Value* second) { return builder.CreateBinaryIntrinsic(id, x[0], second); };
  const auto count = [&] { return builder.CreateAnd(x[1], bit_width(scalar) - 1); };
  // clang-format off
  switch (code) {
    case Opcode::neg:      return builder.CreateNeg(x[0]);
    case Opcode::abs:      return is_signed ? call(intrinsic::abs, builder.getFalse()) : x[0];
    case Opcode::add:      return builder.CreateAdd(x[0], x[1]);
    case Opcode::sub:      return builder.CreateSub(x[0], x[1]);
    case Opcode::mul:      return builder.CreateMul(x[0], x[1]);
    case Opcode::min:      return call(is_signed ? intrinsic::smin : intrinsic::umin, x[1]);
    case Opcode::max:      return call(is_signed ? intrinsic::smax : intrinsic::umax, x[1]);
    case Opcode::bit_not:  return builder.CreateNot(x[0]);
    case Opcode::bit_and:  return builder.CreateAnd(x[0], x[1]);
    case Opcode::bit_or:   return builder.CreateOr(x[0], x[1]);
    case Opcode::bit_xor:  return builder.CreateXor(x[0], x[1]);
    case Opcode::shl:      return builder.CreateShl(x[0], count());
    case Opcode::shr:      return is_signed ? builder.CreateAShr(x[0], count()) : builder.CreateLShr(x[0], count());
    case Opcode::popcount: return builder.CreateUnaryIntrinsic(intrinsic::ctpop, x[0]);
    case Opcode::clz:      return call(intrinsic::ctlz, builder.getFalse());
    case Opcode::ctz:      return call(intrinsic::cttz, builder.getFalse());
    case Opcode::reverse:  return builder.CreateUnaryIntrinsic(intrinsic::bitreverse, x[0]);
    case Opcode::eq:       return builder.CreateICmpEQ(x[0], x[1]);
    case Opcode::ne:       return builder.CreateICmpNE(x[0], x[1]);
    case Opcode::lt:       return is_signed ? builder.CreateICmpSLT(x[0], x[1]) : builder.CreateICmpULT(x[0], x[1]);
    case Opcode::le:       return is_signed ? builder.CreateICmpSLE(x[0], x[1]) : builder.CreateICmpULE(x[0], x[1]);
    default:               unexpected(code, scalar);
  }
  // clang-format on
}

/// Whether the operands' ranges show that a signed add, sub or mul is exact. LLVM can then widen an index once,
/// outside its loop, and move constants into addressing modes.
bool cannot_wrap(const ir::Function& source, const ir::Op& op, Scalar scalar) {
  if (!is_signed_integer(scalar)) return false;
  if (op.code != Opcode::add && op.code != Opcode::sub && op.code != Opcode::mul) return false;
  const ir::Interval a = source[source.operand(op, 0)].range;
  const ir::Interval b = source[source.operand(op, 1)].range;
  for (const std::int64_t x : {a.low, a.high}) {
    for (const std::int64_t y : {b.low, b.high}) {
      std::int64_t exact = 0;
      if (op.code == Opcode::add && __builtin_add_overflow(x, y, &exact)) return false;
      if (op.code == Opcode::sub && __builtin_sub_overflow(x, y, &exact)) return false;
      if (op.code == Opcode::mul && __builtin_mul_overflow(x, y, &exact)) return false;
      if (!ir::Interval{exact, exact}.within(ir::Interval::of(scalar))) return false;
    }
  }
  return true;
}

/// No SIMD unit divides integers, but a float with bits to spare gives the same quotient.
Value* quotient_through_floats(llvm::IRBuilder<>& builder, Value* a, Value* b, bool is_signed) {
  llvm::Type* real =
      lanes_of(a, a->getType()->getScalarSizeInBits() <= 16 ? builder.getFloatTy() : builder.getDoubleTy());
  const auto to_real = is_signed ? llvm::Instruction::SIToFP : llvm::Instruction::UIToFP;
  Value* quotient = builder.CreateFDiv(builder.CreateCast(to_real, a, real), builder.CreateCast(to_real, b, real));
  return is_signed ? builder.CreateFPToSI(quotient, a->getType()) : builder.CreateFPToUI(quotient, a->getType());
}

Value* divide(Emission& emission, const ir::Op& op, Value* a, Value* b) {
  auto& builder = emission.builder;
  const ir::Type type = emission.source.type(op.result());
  const ir::Interval dividends = emission.source[emission.source.operand(op, 0)].range;
  const ir::Interval divisors = emission.source[emission.source.operand(op, 1)].range;
  const auto may_be = [&](std::int64_t divisor) { return ir::Interval{divisor, divisor}.within(divisors); };
  const bool is_signed = is_signed_integer(type.scalar);

  // The two divisors that trap become 1. That gives the right remainder, and the quotient is put right after.
  Value* one = integer_like(b, 1);
  Value* safe = b;
  Value* is_zero = nullptr;
  Value* is_minus_one = nullptr;
  if (may_be(0)) {
    is_zero = builder.CreateIsNull(b);
    safe = builder.CreateSelect(is_zero, one, safe);
  }
  if (is_signed && may_be(-1) && dividends.low <= ir::Interval::of(type.scalar).low) {
    is_minus_one = builder.CreateICmpEQ(b, integer_like(b, -1));
    safe = builder.CreateSelect(is_minus_one, one, safe);
  }

  Value* quotient = nullptr;
  if (type.is_vector() && bit_width(type.scalar) <= 32 && !llvm::isa<llvm::Constant>(safe)) {
    quotient = quotient_through_floats(builder, a, safe, is_signed);
    if (op.code == Opcode::rem) return builder.CreateSub(a, builder.CreateMul(quotient, safe));
  } else {
    const bool has_signs = is_signed && !(dividends.is_non_negative() && divisors.is_non_negative());
    if (op.code == Opcode::rem) return has_signs ? builder.CreateSRem(a, safe) : builder.CreateURem(a, safe);
    quotient = has_signs ? builder.CreateSDiv(a, safe) : builder.CreateUDiv(a, safe);
  }
  if (is_minus_one != nullptr) quotient = builder.CreateSelect(is_minus_one, builder.CreateNeg(a), quotient);
  return is_zero != nullptr ? builder.CreateSelect(is_zero, integer_like(a, 0), quotient) : quotient;
}

/// `llvm.fptosi.sat` means the same, but x86 does it a lane at a time.
Value* saturate(Emission& emission, Value* x, Scalar to, llvm::Type* result) {
  auto& builder = emission.builder;
  const bool is_signed = is_signed_integer(to);
  const int width = bit_width(to);
  if (emission.on_gpu() && width == 32 && x->getType()->isFloatTy()) {
    return builder.CreateIntrinsic(is_signed ? intrinsic::nvvm_f2i_rz : intrinsic::nvvm_f2ui_rz, {x});
  }
  const double beyond = std::ldexp(1.0, is_signed ? width - 1 : width);
  Value* lowest = real_like(x, is_signed ? -beyond : 0.0);
  Value* converted = to == Scalar::i32 ? emit_x86_truncation(emission, x) : nullptr;
  if (converted == nullptr) {
    Value* floored = builder.CreateSelect(builder.CreateFCmpOGT(x, lowest), x, lowest);
    converted = is_signed ? builder.CreateFPToSI(floored, result) : builder.CreateFPToUI(floored, result);
  }
  const llvm::APInt highest = is_signed ? llvm::APInt::getSignedMaxValue(width) : llvm::APInt::getMaxValue(width);
  converted = builder.CreateSelect(builder.CreateFCmpOGE(x, real_like(x, beyond)),
                                   llvm::ConstantInt::get(result, highest), converted);
  return is_signed ? builder.CreateSelect(builder.CreateFCmpORD(x, x), converted, integer_like(converted, 0))
                   : converted;
}

Value* convert(Emission& emission, Value* x, Scalar from, ir::Type to) {
  auto& builder = emission.builder;
  if (from == to.scalar) return x;
  if (is_narrow_float(from)) return convert(emission, widen(builder, x, from), Scalar::f32, to);
  if (is_narrow_float(to.scalar)) {
    // The fence keeps LLVM from making two roundings into one.
    Value* single = convert(emission, x, from, to.with(Scalar::f32));
    if (from != Scalar::f32) single = builder.CreateArithmeticFence(single, single->getType());
    return narrow(builder, single, to.scalar);
  }
  llvm::Type* result = emission.type(to);
  if (is_float(from)) {
    if (to.scalar == Scalar::u1) return builder.CreateFCmpUNE(x, real_like(x, 0));
    return is_float(to.scalar) ? builder.CreateFPCast(x, result) : saturate(emission, x, to.scalar, result);
  }
  if (to.scalar == Scalar::u1) return builder.CreateIsNotNull(x);
  if (!is_float(to.scalar)) return builder.CreateIntCast(x, result, is_signed_integer(from));
  return is_signed_integer(from) ? builder.CreateSIToFP(x, result) : builder.CreateUIToFP(x, result);
}

Value* lanewise(Emission& emission, const ir::Op& op, ir::Type result, llvm::ArrayRef<Value*> x) {
  const ir::Function& source = emission.source;
  const Scalar scalar = source.type(source.operand(op, 0)).scalar;
  if (op.code == Opcode::select) return emission.builder.CreateSelect(x[0], x[1], x[2]);
  if (op.code == Opcode::bit_cast) return emission.builder.CreateBitCast(x[0], emission.type(result));
  if (op.code == Opcode::convert) return convert(emission, x[0], scalar, result);
  if (is_narrow_float(scalar)) unexpected(op.code, scalar);
  if (is_float(scalar)) {
    Value* approximate = source.fast_math ? emit_approximation(emission, op) : nullptr;
    return approximate != nullptr ? approximate : real_op(emission, op.code, scalar, x);
  }
  if (op.code == Opcode::div || op.code == Opcode::rem) return divide(emission, op, x[0], x[1]);
  Value* value = integer_op(emission.builder, op.code, scalar, x);
  if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
      instruction != nullptr && cannot_wrap(source, op, scalar)) {
    instruction->setHasNoSignedWrap();
  }
  return value;
}

}  // namespace

Value* emit_combiner(Emission& emission, Opcode combiner, Scalar scalar, Value* a, Value* b) {
  auto& builder = emission.builder;
  if (is_narrow_float(scalar)) {
    Value* wide = real_op(emission, combiner, scalar, {widen(builder, a, scalar), widen(builder, b, scalar)});
    return narrow(builder, wide, scalar);
  }
  return is_float(scalar) ? real_op(emission, combiner, scalar, {a, b}) : integer_op(builder, combiner, scalar, {a, b});
}

void emit_lanewise(Emission& emission, const ir::Op& op) {
  const std::span<const ir::Value> operands = emission.source.operands(op);
  const ir::Type result = emission.source.type(op.result());
  llvm::SmallVector<Value*, 3> x(operands.size());
  if (!is_mask(result) && !is_mask(emission.source.type(operands[0]))) {
    std::ranges::transform(operands, x.begin(), [&](ir::Value operand) { return emission[operand]; });
    return emission.define(op.result(), lanewise(emission, op, result, x));
  }
  Emission::Parts parts;
  for (unsigned number = 0; number < emission.part_count(result); ++number) {
    std::ranges::transform(operands, x.begin(), [&](ir::Value operand) { return emission.part(operand, number); });
    parts.push_back(lanewise(emission, op, emission.part_type(result), x));
  }
  emission.define_parts(op.result(), parts);
}

}  // namespace raddle::codegen
