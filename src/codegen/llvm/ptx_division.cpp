#include "codegen/llvm/ptx_division.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "passes/loops.h"

namespace raddle::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

/// `1 - x * estimate`. For 0 and infinity the estimate is exact and this would be NaN; as 1, it does no harm.
Value* reciprocal_residual(llvm::IRBuilder<>& builder, Value* x, Value* estimate) {
  Value* one = llvm::ConstantFP::get(x->getType(), 1);
  return builder.CreateMinNum(builder.CreateFMA(builder.CreateFNeg(x), estimate, one), one);
}

SharedDivisors::Reciprocal split_reciprocal(llvm::IRBuilder<>& builder, Value* x) {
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

}  // namespace

Value* ptx_reciprocal(llvm::IRBuilder<>& builder, Value* x) {
  Value* estimate = builder.CreateIntrinsic(intrinsic::nvvm_rcp_approx_ftz_f, {x});
  return builder.CreateFMA(estimate, reciprocal_residual(builder, x, estimate), estimate);
}

SharedDivisors::SharedDivisors(const ir::Function& task) : is_shared_(task.values.size()) {
  std::vector<bool> divides(task.values.size());
  const auto visit = [&](const auto& self, ir::RegionId region, ir::RegionId loop) -> void {
    for (const ir::OpId id : task[region].ops) {
      const ir::Op& op = task[id];
      for (const ir::RegionId inner : op.owned_regions()) self(self, inner, op.is_loop() ? inner : loop);
      if (op.code != Opcode::div) continue;
      const ir::Value divisor = task.operand(op, 1);
      if (divides[divisor.index] || (loop && !passes::is_inside(task, divisor, loop))) is_shared_[divisor.index] = true;
      divides[divisor.index] = true;
    }
  };
  visit(visit, ir::Function::body, {});
}

SharedDivisors::Reciprocal SharedDivisors::reciprocal_of(llvm::IRBuilder<>& builder, Value* divisor) {
  auto* definition = llvm::dyn_cast<llvm::Instruction>(divisor);
  const bool is_near = definition != nullptr && definition->getFunction() == builder.GetInsertBlock()->getParent();
  const auto after = is_near ? definition->getInsertionPointAfterDef() : std::nullopt;
  if (!after) return split_reciprocal(builder, divisor);

  // Beside the divisor it serves every division, and is outside any loop between them.
  const auto [entry, is_new] = reciprocals_.try_emplace(divisor);
  if (is_new) {
    const llvm::IRBuilderBase::InsertPointGuard returns(builder);
    builder.SetInsertPoint(*after);
    entry->second = split_reciprocal(builder, divisor);
  }
  return entry->second;
}

Value* SharedDivisors::divide(llvm::IRBuilder<>& builder, Value* dividend, Value* divisor) {
  const auto [scale, high, low] = reciprocal_of(builder, divisor);
  dividend = builder.CreateFMul(dividend, scale);
  return builder.CreateFMA(dividend, high, builder.CreateFMul(dividend, low));
}

}  // namespace raddle::codegen
