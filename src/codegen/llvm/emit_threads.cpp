// The ops by which a GPU thread finds its place, and works with others.
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <limits>

#include "codegen/llvm/shared_memory.h"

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
Value* exchange(llvm::IRBuilder<>& builder, intrinsic::ID mode, Value* members, Value* value, Value* lane) {
  llvm::Type* same_width = builder.getIntNTy(value->getType()->getScalarSizeInBits());
  Value* bits = builder.CreateBitCast(value, same_width);
  Value* result = llvm::Constant::getNullValue(same_width);
  for (unsigned low = 0; low < same_width->getIntegerBitWidth(); low += 32) {
    Value* word = builder.CreateZExtOrTrunc(builder.CreateLShr(bits, low), builder.getInt32Ty());
    word = builder.CreateIntrinsic(mode, {members, word, lane, builder.getInt32(31)});
    result = builder.CreateOr(builder.CreateShl(builder.CreateZExtOrTrunc(word, same_width), low), result);
  }
  return builder.CreateBitCast(result, value->getType());
}

void emit_fence(Emission& emission, Scope scope) {
  auto& builder = emission.builder;
  if (emission.on_gpu()) {
    const char* among = scope == Scope::device ? "device" : "block";
    builder.CreateFence(llvm::AtomicOrdering::AcquireRelease, builder.getContext().getOrInsertSyncScopeID(among));
  } else if (scope == Scope::device) {
    builder.CreateFence(llvm::AtomicOrdering::AcquireRelease);
  }
}

void emit_copy(Emission& emission, const ir::Op& op) {
  auto& builder = emission.builder;
  Value* from = builder.CreateIntToPtr(emission.operand(op, 1), builder.getPtrTy(global_space));
  const std::optional<Bits> bytes = emission.source.constant(emission.source.operand(op, 0));
  builder.CreateIntrinsic(bytes == 16  ? intrinsic::nvvm_cp_async_cg_shared_global_16
                          : bytes == 8 ? intrinsic::nvvm_cp_async_ca_shared_global_8
                                       : intrinsic::nvvm_cp_async_ca_shared_global_4,
                          {shared_address(emission, op), from});
}

}  // namespace

void emit_thread_op(Emission& emission, const ir::Op& op, int block_size) {
  auto& builder = emission.builder;
  const auto define = [&](Value* value) { emission.define(op.result(), value); };
  const auto operand = [&](std::uint32_t number) { return emission.operand(op, number); };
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
      return define(exchange(builder, intrinsic::nvvm_shfl_sync_bfly_i32, builder.getInt32(~0U), operand(0),
                             builder.getInt32(op.immediate)));
    case Opcode::subgroup_shuffle:
      return define(exchange(builder, intrinsic::nvvm_shfl_sync_idx_i32, operand(2), operand(0), operand(1)));
    case Opcode::subgroup_ballot: {
      Value* votes = builder.CreateIntrinsic(intrinsic::nvvm_vote_ballot_sync, {operand(1), operand(0)});
      return define(builder.CreateZExt(votes, builder.getInt64Ty()));
    }
    case Opcode::fence:
      return emit_fence(emission, static_cast<Scope>(op.immediate));
    case Opcode::copy_async:
      return emit_copy(emission, op);
    case Opcode::commit_copies:
      builder.CreateIntrinsic(intrinsic::nvvm_cp_async_commit_group, {});
      return;
    case Opcode::wait_for_copies:
      builder.CreateIntrinsic(intrinsic::nvvm_cp_async_wait_group, {builder.getInt32(op.immediate)});
      return;
    case Opcode::subgroup_mask:
      return define(builder.CreateIntrinsic(intrinsic::nvvm_activemask, {}));
    case Opcode::subgroup_wait:
      builder.CreateIntrinsic(intrinsic::nvvm_bar_warp_sync, {operand(0)});
      return;
    default:
      builder.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {builder.getInt32(0)});
  }
}

}  // namespace raddle::codegen
