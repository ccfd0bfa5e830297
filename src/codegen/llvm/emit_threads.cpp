// The ops by which a GPU thread finds its place, and works with others.
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <limits>

#include "codegen/llvm/emission.h"

namespace raddle::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

Value* special_register(llvm::IRBuilder<>& builder, intrinsic::ID id, int limit = std::numeric_limits<int>::max()) {
  llvm::CallInst* read = builder.CreateIntrinsic(id, {});
  read->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, limit)));
  return read;
}

/// The hardware moves 32 bits at a time.
Value* exchange(llvm::IRBuilder<>& builder, Value* value, std::int64_t lane_mask) {
  llvm::Type* same_width = builder.getIntNTy(value->getType()->getScalarSizeInBits());
  Value* bits = builder.CreateBitCast(value, same_width);
  Value* result = llvm::Constant::getNullValue(same_width);
  for (unsigned low = 0; low < same_width->getIntegerBitWidth(); low += 32) {
    Value* word = builder.CreateZExtOrTrunc(builder.CreateLShr(bits, low), builder.getInt32Ty());
    word = builder.CreateIntrinsic(intrinsic::nvvm_shfl_sync_bfly_i32,
                                   {builder.getInt32(~0U), word, builder.getInt32(lane_mask), builder.getInt32(31)});
    result = builder.CreateOr(builder.CreateShl(builder.CreateZExtOrTrunc(word, same_width), low), result);
  }
  return builder.CreateBitCast(result, value->getType());
}

}  // namespace

void emit_thread_op(Emission& emission, const ir::Op& op, int block_size) {
  auto& builder = emission.builder;
  const auto define = [&](Value* value) { emission.define(op.result(), value); };
  const auto thread = [&] { return special_register(builder, intrinsic::nvvm_read_ptx_sreg_tid_x, block_size); };
  const auto block = [&] { return special_register(builder, intrinsic::nvvm_read_ptx_sreg_ctaid_x); };
  switch (op.code) {
    case Opcode::thread_index:
      return define(thread());
    case Opcode::block_index:
      return define(block());
    case Opcode::block_count:
      return define(special_register(builder, intrinsic::nvvm_read_ptx_sreg_nctaid_x));
    case Opcode::global_thread: {
      Value* first = builder.CreateMul(block(), builder.getInt32(block_size));
      return define(builder.CreateAdd(first, thread()));
    }
    case Opcode::subgroup_xor:
      return define(exchange(builder, emission.operand(op, 0), op.immediate));
    case Opcode::subgroup_mask:
      return define(builder.CreateIntrinsic(intrinsic::nvvm_activemask, {}));
    case Opcode::subgroup_wait:
      builder.CreateIntrinsic(intrinsic::nvvm_bar_warp_sync, {emission.operand(op, 0)});
      return;
    default:
      builder.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {builder.getInt32(0)});
  }
}

}  // namespace raddle::codegen
