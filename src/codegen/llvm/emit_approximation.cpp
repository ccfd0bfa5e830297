// What `fast_math` allows. Zeros, infinities, NaN and subnormal operands all still give what they should.
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "codegen/llvm/emission.h"
#include "codegen/llvm/x86.h"
#include "passes/squares.h"

namespace raddle::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

constexpr double ordinary_size = 0x1p-70;

/// Whether the value is a positive constant of ordinary size, with squares added to it.
bool is_softened(const ir::Function& source, ir::Value value) {
  constexpr int most_squares = 8;
  for (int squares = 0; squares < most_squares; ++squares) {
    const ir::Op* sum = source.match(value, Opcode::add);
    if (sum == nullptr) break;
    const int square = passes::is_sum_of_squares(source, source.operand(*sum, 0)) ? 0 : 1;
    if (!passes::is_sum_of_squares(source, source.operand(*sum, square))) break;
    value = source.operand(*sum, 1 - square);
  }
  const std::optional<Bits> bits = source.constant(value);
  return bits && bits_to_double(Scalar::f32, *bits) >= ordinary_size;
}

/// Subnormal operands cost extra instructions, but a sum with a constant of ordinary size cannot be one: its last bit
/// is too large, even if a product is fused into it.
bool may_be_subnormal(const ir::Function& source, ir::Value value) {
  const ir::Op* sum = source.match(value, Opcode::add);
  if (sum == nullptr) sum = source.match(value, Opcode::sub);
  const auto is_ordinary_constant = [&](ir::Value term) {
    const std::optional<Bits> bits = source.constant(term);
    return bits && std::abs(bits_to_double(Scalar::f32, *bits)) >= ordinary_size;
  };
  return sum == nullptr ||
         (std::ranges::none_of(source.operands(*sum), is_ordinary_constant) && !is_softened(source, value));
}

Value* x86_rsqrt(Emission& emission, Value* x, bool subnormals) {
  auto& builder = emission.builder;
  const auto constant = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  // Before AVX-512 the estimate takes a subnormal for zero.
  if (subnormals && emission.isa != Isa::avx512) {
    Value* is_tiny = builder.CreateFCmpOLT(x, constant(std::numeric_limits<float>::min()));
    Value* scale = builder.CreateSelect(is_tiny, constant(0x1p12), constant(1));
    return builder.CreateFMul(x86_rsqrt(emission, builder.CreateFMul(builder.CreateFMul(x, scale), scale), false),
                              scale);
  }
  const auto multiply_add = [&](Value* a, Value* b, Value* c) {
    return builder.CreateIntrinsic(intrinsic::fmuladd, {x->getType()}, {a, b, c});
  };
  // One step of Newton's method. For 0 and infinity the estimate is exact and the residual NaN; making that 1, which
  // is a single `min` instruction, leaves the estimate as it was.
  Value* estimate = emit_x86_rsqrt_estimate(emission, x);
  Value* residual = multiply_add(builder.CreateFNeg(builder.CreateFMul(x, estimate)), estimate, constant(1));
  residual = builder.CreateSelect(builder.CreateFCmpOLT(residual, constant(1)), residual, constant(1));
  return multiply_add(builder.CreateFMul(estimate, constant(0.5)), residual, estimate);
}

/// Null if the divisor is not shared, for then the exact instruction is quicker.
Value* ptx_division(Emission& emission, const ir::Op& op) {
  const ir::Function& source = emission.source;
  const ir::Value divisor = source.operand(op, 1);
  if (source.constant(source.operand(op, 0)) == bits_from_double(Scalar::f32, 1) && !may_be_subnormal(source, divisor))
    return ptx_reciprocal(emission.builder, emission[divisor]);
  if (!emission.divisors.is_shared(divisor)) return nullptr;
  return emission.divisors.divide(emission.builder, emission.operand(op, 0), emission[divisor]);
}

Value* ptx_approximation(Emission& emission, const ir::Op& op, bool subnormals) {
  auto& builder = emission.builder;
  Value* x = emission.operand(op, 0);
  const auto call = [&](intrinsic::ID careful, intrinsic::ID flushing) {
    return builder.CreateIntrinsic(subnormals ? careful : flushing, {x});
  };
  const auto scale = [&](Value* value, double factor) {
    return builder.CreateFMul(value, llvm::ConstantFP::get(value->getType(), factor));
  };
  switch (op.code) {
    case Opcode::div:
      return ptx_division(emission, op);
    case Opcode::sqrt:
      return call(intrinsic::nvvm_sqrt_approx_f, intrinsic::nvvm_sqrt_approx_ftz_f);
    case Opcode::rsqrt:
      return call(intrinsic::nvvm_rsqrt_approx_f, intrinsic::nvvm_rsqrt_approx_ftz_f);
    case Opcode::sin:
      return call(intrinsic::nvvm_sin_approx_f, intrinsic::nvvm_sin_approx_ftz_f);
    case Opcode::cos:
      return call(intrinsic::nvvm_cos_approx_f, intrinsic::nvvm_cos_approx_ftz_f);
    case Opcode::log:
      return scale(call(intrinsic::nvvm_lg2_approx_f, intrinsic::nvvm_lg2_approx_ftz_f), std::numbers::ln2);
    case Opcode::exp:
      return builder.CreateUnaryIntrinsic(intrinsic::nvvm_ex2_approx_ftz, scale(x, std::numbers::log2e));
    default:
      return nullptr;
  }
}

}  // namespace

Value* emit_approximation(Emission& emission, const ir::Op& op) {
  if (op.code == Opcode::min || op.code == Opcode::max) return emit_x86_extreme(emission, op);
  if (emission.source.type(op.result()).scalar != Scalar::f32) {
    if (op.code != Opcode::rsqrt || !emission.on_gpu()) return nullptr;
    return emission.builder.CreateIntrinsic(intrinsic::nvvm_rsqrt_approx_d, {emission.operand(op, 0)});
  }
  const bool subnormals = may_be_subnormal(emission.source, emission.source.operand(op, 0));
  if (emission.on_gpu()) return ptx_approximation(emission, op, subnormals);
  if (op.code != Opcode::rsqrt || emission.isa == Isa::generic) return nullptr;
  return x86_rsqrt(emission, emission.operand(op, 0), subnormals);
}

}  // namespace raddle::codegen
