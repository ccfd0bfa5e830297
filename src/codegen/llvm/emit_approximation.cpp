// What `fast_math` allows. Zeros, infinities, NaN and subnormal operands all still give what they should.
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "codegen/llvm/emission.h"
#include "codegen/llvm/x86.h"
#include "passes/loops.h"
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

/// `1 - x * estimate`. For 0 and infinity the estimate is exact and this would be NaN; as 1, it does no harm.
Value* reciprocal_residual(llvm::IRBuilder<>& builder, Value* x, Value* estimate) {
  Value* one = llvm::ConstantFP::get(x->getType(), 1);
  return builder.CreateMinNum(builder.CreateFMA(builder.CreateFNeg(x), estimate, one), one);
}

/// The exact one's steps, for a normal number, without the branch to its slow path. A subnormal result is 0.
Value* ptx_reciprocal(llvm::IRBuilder<>& builder, Value* x) {
  Value* estimate = builder.CreateIntrinsic(intrinsic::nvvm_rcp_approx_ftz_f, {x});
  return builder.CreateFMA(estimate, reciprocal_residual(builder, x, estimate), estimate);
}

/// `1 / x` is `scale * (high + low)`, to 42 bits.
struct Reciprocal {
  Value* scale;
  Value* high;
  Value* low;
};

Reciprocal split_reciprocal(llvm::IRBuilder<>& builder, Value* x) {
  // A power of two near `rsqrt(x)`. It keeps both terms normal, and moves a dividend only towards its quotient.
  Value* bits = builder.CreateBitCast(x, builder.getInt32Ty());
  Value* half_exponent = builder.CreateLShr(builder.CreateAnd(bits, 0x7f000000), 1);
  Value* scale = builder.CreateBitCast(builder.CreateSub(builder.getInt32(190 << 23), half_exponent), x->getType());
  x = builder.CreateFMul(x, scale);

  // The first term falls short, so that both have one sign and an infinite dividend stays infinite.
  Value* estimate = builder.CreateIntrinsic(intrinsic::nvvm_rcp_approx_ftz_f, {x});
  Value* high = builder.CreateFMul(estimate, llvm::ConstantFP::get(x->getType(), 1 - 0x1p-21));
  return {scale, high, builder.CreateFMul(estimate, reciprocal_residual(builder, x, high))};
}

/// The hardware's approximations are biased, and with them `x / x` may be less than 1. Its exact division branches, and
/// shares no work with another by the same divisor. Here each takes three instructions of its own, and a normal
/// quotient that f32 can hold is exact.
Value* ptx_quotient(llvm::IRBuilder<>& builder, Value* dividend, Value* divisor) {
  // The reciprocal goes beside the divisor, outside any loop between them.
  const llvm::IRBuilderBase::InsertPoint here = builder.saveIP();
  auto* definition = llvm::dyn_cast<llvm::Instruction>(divisor);
  if (definition != nullptr && definition->getFunction() == here.getBlock()->getParent()) {
    if (const auto after = definition->getInsertionPointAfterDef()) builder.SetInsertPoint(*after);
  }
  const auto [scale, high, low] = split_reciprocal(builder, divisor);
  builder.restoreIP(here);
  dividend = builder.CreateFMul(dividend, scale);
  return builder.CreateFMA(dividend, high, builder.CreateFMul(dividend, low));
}

/// Null if the divisor is not shared, for then the exact instruction is quicker.
Value* ptx_division(Emission& emission, const ir::Op& op) {
  const ir::Function& source = emission.source;
  const ir::Value divisor = source.operand(op, 1);
  if (source.constant(source.operand(op, 0)) == bits_from_double(Scalar::f32, 1) && !may_be_subnormal(source, divisor))
    return ptx_reciprocal(emission.builder, emission[divisor]);
  if (!emission.is_shared_divisor[divisor.index]) return nullptr;
  return ptx_quotient(emission.builder, emission.operand(op, 0), emission[divisor]);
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

std::vector<bool> find_shared_divisors(const ir::Function& task) {
  std::vector<bool> divides(task.values.size());
  std::vector<bool> is_shared(task.values.size());
  const auto visit = [&](const auto& self, ir::RegionId region, ir::RegionId loop) -> void {
    for (const ir::OpId id : task[region].ops) {
      const ir::Op& op = task[id];
      for (const ir::RegionId inner : op.owned_regions()) self(self, inner, op.is_loop() ? inner : loop);
      if (op.code != Opcode::div) continue;
      const ir::Value divisor = task.operand(op, 1);
      if (divides[divisor.index] || (loop && !passes::is_inside(task, divisor, loop))) is_shared[divisor.index] = true;
      divides[divisor.index] = true;
    }
  };
  visit(visit, ir::Function::body, {});
  return is_shared;
}

Value* emit_approximation(Emission& emission, const ir::Op& op) {
  if (op.code == Opcode::min || op.code == Opcode::max) return emit_x86_extreme(emission, op);
  if (emission.source.type(op.result()).scalar != Scalar::f32) return nullptr;
  const bool subnormals = may_be_subnormal(emission.source, emission.source.operand(op, 0));
  if (emission.on_gpu()) return ptx_approximation(emission, op, subnormals);
  if (op.code != Opcode::rsqrt || emission.isa == Isa::generic) return nullptr;
  return x86_rsqrt(emission, emission.operand(op, 0), subnormals);
}

}  // namespace raddle::codegen
