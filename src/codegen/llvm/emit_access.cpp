// Loads, stores and atomics.
#include <array>
#include <optional>

#include "codegen/llvm/shared_memory.h"
#include "ir/fold.h"
#include "passes/affine.h"

namespace raddle::codegen {
namespace {

using llvm::Value;
using Rmw = llvm::AtomicRMWInst;

bool is_all_on(Value* mask) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  return constant != nullptr && constant->isAllOnesValue();
}

/// The combiners that hardware has an atomic instruction for.
std::optional<Rmw::BinOp> native_atomic(Opcode combiner, Scalar scalar, bool on_gpu) {
  if (!is_integer(scalar)) {
    const bool is_native = on_gpu && combiner == Opcode::add && bit_width(scalar) >= 32;
    return is_native ? std::optional(Rmw::FAdd) : std::nullopt;
  }
  if (combiner == Opcode::add) return Rmw::Add;
  if (combiner == Opcode::bit_and) return Rmw::And;
  if (combiner == Opcode::bit_or) return Rmw::Or;
  if (combiner == Opcode::bit_xor) return Rmw::Xor;
  if (!on_gpu || bit_width(scalar) < 32) return std::nullopt;
  if (combiner == Opcode::min) return is_signed_integer(scalar) ? Rmw::Min : Rmw::UMin;
  if (combiner == Opcode::max) return is_signed_integer(scalar) ? Rmw::Max : Rmw::UMax;
  return std::nullopt;
}

class Access {
 public:
  Access(Emission& emission, const ir::Op& op)
      : emission_(emission),
        builder_(emission.builder),
        op_(op),
        memory_(emission.source[op.memory]),
        handle_(emission.memories[op.memory.index]),
        alignment_(alignment()),
        address_(address()) {}

  Value* load(Value* mask) {
    llvm::Type* type = stored_type(emission_.source.type(op_.result()).lanes);
    Value* zero = llvm::Constant::getNullValue(type);
    if (address_->getType()->isVectorTy()) {
      return from_stored(tag(builder_.CreateMaskedGather(type, address_, alignment_, mask, zero)));
    }
    if (mask != nullptr && !is_all_on(mask)) {
      return from_stored(whole_or_masked(
          mask, [&] { return tag(builder_.CreateAlignedLoad(type, address_, alignment_)); },
          [&] { return tag(builder_.CreateMaskedLoad(type, address_, alignment_, mask, zero)); }));
    }
    llvm::Instruction* load = tag(builder_.CreateAlignedLoad(type, address_, alignment_));
    if (emission_.on_gpu() && handle_.is_constant) {
      load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(builder_.getContext(), {}));
    }
    return from_stored(load);
  }

  void store(Value* value, Value* mask) {
    value = to_stored(value);
    if (address_->getType()->isVectorTy()) {
      tag(builder_.CreateMaskedScatter(value, address_, alignment_, mask));
    } else if (mask != nullptr && !is_all_on(mask)) {
      whole_or_masked(
          mask, [&] { return tag(builder_.CreateAlignedStore(value, address_, alignment_)); },
          [&] { return tag(builder_.CreateMaskedStore(kept_narrow(value), address_, alignment_, mask)); });
    } else {
      tag(builder_.CreateAlignedStore(value, address_, alignment_));
    }
  }

  void stream(Value* value) {
    const llvm::Align whole(value->getType()->getPrimitiveSizeInBits() / 8);
    llvm::Metadata* yes = llvm::ConstantAsMetadata::get(builder_.getInt32(1));
    tag(builder_.CreateAlignedStore(value, address_, whole))
        ->setMetadata(llvm::LLVMContext::MD_nontemporal, llvm::MDNode::get(builder_.getContext(), yes));
  }

  void prefetch() {
    Value* for_reading = builder_.getInt32(0);
    Value* into_every_level = builder_.getInt32(3);
    Value* of_data = builder_.getInt32(1);
    builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {address_->getType()},
                             {address_, for_reading, into_every_level, of_data});
  }

  Value* atomic(Value* value) {
    if (memory_.space == ir::Space::local || memory_.per_worker) {
      Value* old = load(nullptr);
      store(combine(old, value), nullptr);
      return old;
    }
    if (op_.relaxed && !is_boolean() && (op_.combiner == Opcode::keep || op_.combiner == Opcode::replace)) {
      return relaxed_exchange(value);
    }
    const std::optional<Rmw::BinOp> native = native_atomic(op_.combiner, memory_.scalar, emission_.on_gpu());
    if (!native) return compare_and_swap_loop(value);
    if (memory_.scalar == Scalar::f32 && !emission_.source.fast_math) return exact_float_add(value);
    return read_modify_write(*native, value);
  }

 private:
  /// More than the scalar's size where the offset shows it, so that LLVM can merge neighbouring accesses.
  [[nodiscard]] llvm::Align alignment() const {
    const llvm::Align scalar(byte_size(memory_.scalar));
    const ir::Value subscript = emission_.source.subscript(op_).front();
    if (memory_.alignment == 0 || emission_.source.type(subscript).is_vector()) return scalar;
    const passes::Affine offset = passes::Affine::of(emission_.source, subscript);
    constexpr int most_useful_zeros = 6;
    std::uint64_t multiples = offset.constant + op_.immediate;
    for (const passes::Affine::Term& term : offset.terms) {
      multiples |= term.coefficient << std::min(ir::low_zeros(emission_.source, term.value), most_useful_zeros);
    }
    return llvm::commonAlignment(llvm::Align(memory_.alignment), (multiples * scalar.value()) | memory_.byte_offset);
  }

  Value* address() {
    if (handle_.swizzled_row_bytes > 0) return shared_address(emission_, op_);
    const ir::Value subscript = emission_.source.subscript(op_).front();
    const ir::ValueInfo& info = emission_.source[subscript];
    llvm::Type* scalar = stored_type(1);
    Value* offset = emission_[subscript];
    llvm::Type* wide = emission_.type(info.type.with(Scalar::i64));
    // A gather takes one base and 32-bit offsets, which it sign-extends, so the displacement belongs with the base.
    if (info.type.is_vector()) {
      Value* base = builder_.CreateConstGEP1_64(scalar, handle_.base, op_.immediate);
      return builder_.CreateGEP(scalar, base, builder_.CreateSExt(offset, wide));
    }
    offset =
        info.range.is_non_negative() ? builder_.CreateZExt(offset, wide, "", true) : builder_.CreateSExt(offset, wide);
    Value* cell = builder_.CreateGEP(scalar, handle_.base, offset);
    return op_.immediate == 0 ? cell : builder_.CreateConstGEP1_64(scalar, cell, op_.immediate);
  }

  /// Only AVX-512 can mask bytes and shorts. Elsewhere that takes a branch for each lane, which a full gang can skip.
  Value* whole_or_masked(Value* mask, llvm::function_ref<Value*()> whole, llvm::function_ref<Value*()> masked) {
    if (emission_.isa == Isa::avx512 || byte_size(memory_.scalar) >= 4) return masked();
    const std::array sides{new_block(), new_block()};
    llvm::BasicBlock* after = new_block();
    builder_.CreateCondBr(builder_.CreateAndReduce(mask), sides[0], sides[1]);
    std::array<Value*, 2> results{};
    for (std::size_t side = 0; side < 2; ++side) {
      builder_.SetInsertPoint(sides[side]);
      results[side] = side == 0 ? whole() : masked();
      builder_.CreateBr(after);
    }
    builder_.SetInsertPoint(after);
    if (results[0]->getType()->isVoidTy()) return nullptr;
    llvm::PHINode* result = builder_.CreatePHI(results[0]->getType(), 2);
    for (std::size_t side = 0; side < 2; ++side) result->addIncoming(results[side], sides[side]);
    return result;
  }

  /// LLVM 22 merges a truncation into AVX-512's masked store, and if it then finds only one lane on, stores that lane
  /// at its old width, over its neighbours. A fence, which takes only floats and costs no instruction, keeps them
  /// apart.
  Value* kept_narrow(Value* lanes) {
    if (emission_.isa != Isa::avx512 || memory_.scalar == Scalar::f32 || bit_width(memory_.scalar) == 64) return lanes;
    const auto bits = static_cast<unsigned>(lanes->getType()->getPrimitiveSizeInBits());
    llvm::Type* floats =
        bits < 32 ? builder_.getHalfTy() : llvm::FixedVectorType::get(builder_.getFloatTy(), bits / 32);
    Value* fenced = builder_.CreateArithmeticFence(builder_.CreateBitCast(lanes, floats), floats);
    return builder_.CreateBitCast(fenced, lanes->getType());
  }

  [[nodiscard]] bool is_boolean() const { return memory_.scalar == Scalar::u1; }
  llvm::Type* stored_type(int lanes) { return emission_.type({is_boolean() ? Scalar::u8 : memory_.scalar, lanes}); }
  Value* from_stored(Value* stored) { return is_boolean() ? builder_.CreateIsNotNull(stored) : stored; }
  Value* to_stored(Value* value) {
    return is_boolean() ? builder_.CreateZExt(value, value->getType()->getWithNewBitWidth(8)) : value;
  }

  llvm::Instruction* tag(llvm::Instruction* access) const {
    access->setMetadata(llvm::LLVMContext::MD_tbaa, handle_.alias_tag);
    return access;
  }

  Value* combine(Value* old, Value* value) {
    if (op_.combiner == Opcode::keep) return old;
    if (op_.combiner == Opcode::replace) return value;
    if (op_.combiner == Opcode::replace_if) {
      llvm::Type* bits = builder_.getIntNTy(bit_width(memory_.scalar));
      Value* expected = builder_.CreateBitCast(emission_.operand(op_, 1), bits);
      return builder_.CreateSelect(builder_.CreateICmpEQ(builder_.CreateBitCast(old, bits), expected), value, old);
    }
    return emit_combiner(emission_, op_.combiner, memory_.scalar, old, value);
  }

  /// Locks are made of exchanges, so those order other accesses. On the CPU, where it costs little, so does any atomic
  /// whose result is used.
  [[nodiscard]] bool orders_others() const {
    if (op_.relaxed) return false;
    return ir::is_exchange(op_.combiner) || (!emission_.on_gpu() && emission_.uses[op_.result().index] > 0);
  }
  [[nodiscard]] llvm::AtomicOrdering ordering() const {
    return orders_others() ? llvm::AtomicOrdering::AcquireRelease : llvm::AtomicOrdering::Monotonic;
  }
  [[nodiscard]] llvm::SyncScope::ID scope() const {
    if (!emission_.on_gpu()) return llvm::SyncScope::System;
    const bool is_within_block =
        memory_.space == ir::Space::shared || op_.relaxed.value_or(Scope::device) != Scope::device;
    return builder_.getContext().getOrInsertSyncScopeID(is_within_block ? "block" : "device");
  }

  llvm::BasicBlock* new_block() {
    return llvm::BasicBlock::Create(builder_.getContext(), "", builder_.GetInsertBlock()->getParent());
  }

  Value* read_modify_write(Rmw::BinOp code, Value* value) {
    return tag(builder_.CreateAtomicRMW(code, address_, value, alignment_, ordering(), scope()));
  }

  /// Only a load, or only a store, where that will do.
  Value* relaxed_exchange(Value* value) {
    if (op_.combiner == Opcode::keep) {
      llvm::LoadInst* load = builder_.CreateAlignedLoad(value->getType(), address_, alignment_);
      load->setAtomic(ordering(), scope());
      return load;
    }
    if (emission_.uses[op_.result().index] > 0) return compare_and_swap_loop(value);
    builder_.CreateAlignedStore(value, address_, alignment_)->setAtomic(ordering(), scope());
    return value;
  }

  /// A GPU's f32 atomic takes subnormals for zero. That changes no sum unless the term added is tiny too.
  Value* exact_float_add(Value* value) {
    Value* magnitude = builder_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value);
    llvm::BasicBlock* tiny = new_block();
    llvm::BasicBlock* ordinary = new_block();
    llvm::BasicBlock* done = new_block();
    builder_.CreateCondBr(builder_.CreateFCmpOLT(magnitude, llvm::ConstantFP::get(value->getType(), 0x1p-100)), tiny,
                          ordinary);
    llvm::PHINode* old = llvm::PHINode::Create(value->getType(), 2, "", done);
    for (llvm::BasicBlock* branch : {tiny, ordinary}) {
      builder_.SetInsertPoint(branch);
      Value* seen = branch == tiny ? compare_and_swap_loop(value) : read_modify_write(Rmw::FAdd, value);
      old->addIncoming(seen, builder_.GetInsertBlock());
      builder_.CreateBr(done);
    }
    builder_.SetInsertPoint(done);
    return old;
  }

  /// Compares bits, so that a NaN does not loop for ever. An update that changes nothing, as most of a running
  /// minimum's do, writes nothing.
  Value* compare_and_swap_loop(Value* value) {
    llvm::Type* bits = builder_.getIntNTy(8 * byte_size(memory_.scalar));
    llvm::LoadInst* first = builder_.CreateAlignedLoad(bits, address_, alignment_);
    first->setAtomic(orders_others() ? llvm::AtomicOrdering::Acquire : llvm::AtomicOrdering::Monotonic, scope());
    llvm::BasicBlock* attempt = new_block();
    llvm::BasicBlock* swap = new_block();
    llvm::BasicBlock* done = new_block();
    builder_.CreateBr(attempt);

    builder_.SetInsertPoint(attempt);
    llvm::PHINode* seen = builder_.CreatePHI(bits, 2);
    seen->addIncoming(first, first->getParent());
    Value* old = from_stored(builder_.CreateBitCast(seen, stored_type(1)));
    Value* wanted = builder_.CreateBitCast(to_stored(combine(old, value)), bits);
    builder_.CreateCondBr(builder_.CreateICmpEQ(seen, wanted), done, swap);

    builder_.SetInsertPoint(swap);
    const auto on_failure = llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(ordering());
    Value* outcome = builder_.CreateAtomicCmpXchg(address_, seen, wanted, alignment_, ordering(), on_failure, scope());
    seen->addIncoming(builder_.CreateExtractValue(outcome, 0), swap);
    builder_.CreateCondBr(builder_.CreateExtractValue(outcome, 1), done, attempt);

    builder_.SetInsertPoint(done);
    return old;
  }

  Emission& emission_;
  llvm::IRBuilder<>& builder_;
  const ir::Op& op_;
  const ir::Memory& memory_;
  const MemoryHandle& handle_;
  llvm::Align alignment_;
  Value* address_;
};

}  // namespace

void emit_access(Emission& emission, const ir::Op& op) {
  Access access(emission, op);
  switch (op.code) {
    case Opcode::load:
      return emission.define(op.result(), access.load(nullptr));
    case Opcode::load_lanes:
      return emission.define(op.result(), access.load(emission.operand(op, 0)));
    case Opcode::atomic:
      return emission.define(op.result(), access.atomic(emission.operand(op, 0)));
    case Opcode::stream_lanes:
      return access.stream(emission.operand(op, 0));
    case Opcode::prefetch:
      return access.prefetch();
    default:
      return access.store(emission.operand(op, 0), op.code == Opcode::store_lanes ? emission.operand(op, 1) : nullptr);
  }
}

}  // namespace raddle::codegen
