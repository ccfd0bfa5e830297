// The ops by which a thread finds its place, and works with others.
#include <cstddef>

#include "codegen/spirv/emission.h"
#include "passes/gpu/shared_barrier.h"
#include "runtime/vulkan/arguments.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;
using runtime::vulkan::Grid;
using spv::BuiltIn;

Id multiply_add(Emission& out, Id a, int factor, Id b) {
  return out.emit(OpIAdd, Scalar::u32, {out.emit(OpIMul, Scalar::u32, {a, out.word(factor)}), b});
}

/// Vulkan does not promise that a subgroup is a run of consecutive invocations, as the IR does.
Id thread_index(Emission& out, bool by_subgroup) {
  if (!by_subgroup) return out.built_in(BuiltIn::LocalInvocationIndex);
  out.module.require(spv::Capability::GroupNonUniform);
  const Id subgroup = out.built_in(BuiltIn::SubgroupId);
  return multiply_add(out, subgroup, out.device.subgroup_size, out.built_in(BuiltIn::SubgroupLocalInvocationId));
}

Id block_index(Emission& out) {
  return out.emit(OpIAdd, Scalar::u32,
                  {out.built_in(BuiltIn::WorkgroupId, true), out.grid(offsetof(Grid, first_block))});
}

/// The scope and the semantics of a fence.
Words fence_operands(Emission& out, const ir::Op& op, Scope scope) {
  using Semantics = spv::MemorySemanticsMask;
  const spv::Scope among = scope == Scope::subgroup ? spv::Scope::Subgroup
                           : scope == Scope::block  ? spv::Scope::Workgroup
                                                    : spv::Scope::Device;
  const Semantics of_shared =
      Semantics::AcquireRelease | Semantics::MakeAvailable | Semantics::MakeVisible | Semantics::WorkgroupMemory;
  return {out.word(among),
          out.word(passes::orders_device_memory(op) ? of_shared | Semantics::UniformMemory : of_shared)};
}

void barrier(Emission& out, const ir::Op& op, Scope scope) {
  const Words fence = fence_operands(out, op, scope);
  if (scope == Scope::subgroup && !out.device.has(Feature::subgroup_barriers)) {
    return out.code.add(OpMemoryBarrier, fence);
  }
  out.code.add(OpControlBarrier, joined({fence.front()}, fence));
}

/// A word at a time, since shuffling other sizes is an optional feature.
Id shuffle(Emission& out, spv::Op how, ir::Value value, Id lane) {
  out.module.require(spv::Capability::GroupNonUniformShuffle);
  const Scalar scalar = out.source.type(value).scalar;
  const auto move = [&](Id word) { return out.emit(how, Scalar::u32, {out.word(spv::Scope::Subgroup), word, lane}); };
  if (bit_width(scalar) <= 32)
    return from_word(out, move(to_word(out, out[value], scalar, Scalar::u32)), Scalar::u32, scalar);
  const Id pair_type = out.vector_type(out.type(Scalar::u32), 2);
  const Id pair = out.emit(OpBitcast, pair_type, {out[value]});
  const auto half = [&](int which) { return move(out.emit(OpCompositeExtract, Scalar::u32, {pair, which})); };
  return out.emit(OpBitcast, scalar, {out.emit(OpCompositeConstruct, pair_type, {half(0), half(1)})});
}

Id ballot(Emission& out, Id condition) {
  out.module.require(spv::Capability::GroupNonUniformBallot);
  const Id word = out.type(Scalar::u32);
  const Id all =
      out.emit(OpGroupNonUniformBallot, out.vector_type(word, 4), {out.word(spv::Scope::Subgroup), condition});
  return out.emit(OpBitcast, Scalar::u64, {out.emit(OpVectorShuffle, out.vector_type(word, 2), {all, all, 0, 1})});
}

}  // namespace

void emit_thread_op(Emission& emission, const ir::Op& op, bool numbers_threads_by_subgroup) {
  const auto define = [&](Id id) { emission.define(op.result(), id); };
  switch (op.code) {
    case Opcode::thread_index:
      return define(thread_index(emission, numbers_threads_by_subgroup));
    case Opcode::block_index:
      return define(block_index(emission));
    case Opcode::block_count:
      return define(emission.grid(offsetof(Grid, block_count)));
    case Opcode::global_thread: {
      const Id block = block_index(emission);
      return define(
          multiply_add(emission, block, emission.block_size, thread_index(emission, numbers_threads_by_subgroup)));
    }
    case Opcode::barrier:
      return barrier(emission, op, Scope::block);
    case Opcode::subgroup_wait:
      return barrier(emission, op, Scope::subgroup);
    case Opcode::fence:
      return emission.code.add(OpMemoryBarrier, fence_operands(emission, op, static_cast<Scope>(op.immediate)));
    case Opcode::subgroup_shuffle:
      return define(
          shuffle(emission, OpGroupNonUniformShuffle, emission.source.operand(op, 0), emission.operand(op, 1)));
    case Opcode::subgroup_xor:
      return define(
          shuffle(emission, OpGroupNonUniformShuffleXor, emission.source.operand(op, 0), emission.word(op.immediate)));
    case Opcode::subgroup_ballot:
      return define(ballot(emission, emission.operand(op, 0)));
    case Opcode::subgroup_mask:
      return define(convert(emission, ballot(emission, emission.constant(Scalar::u1, 1)), Scalar::u64, Scalar::u32));
    default:
      emission.unexpected(op);
  }
}

}  // namespace raddle::codegen::spirv
