#include <cstddef>

#include "codegen/spirv/emission.h"
#include "runtime/vulkan/arguments.h"

namespace raddle::codegen::spirv {

void emit_loop_probe(Emission& out) {
  using enum spv::Op;
  using runtime::vulkan::LoopProbe;
  Module& module = out.module;
  const Id probe = module.constant(OpSpecConstant, out.type(Scalar::u64), {0, 0});
  module.decorate(probe, {spv::Decoration::SpecId, LoopProbe::constant_id});
  const auto member = [&](std::size_t offset) {
    const Id address = out.emit(OpIAdd, Scalar::u64, {probe, out.integer(Scalar::u64, static_cast<int>(offset))});
    return out.emit(OpConvertUToPtr,
                    module.pointer_type(spv::StorageClass::PhysicalStorageBuffer, out.type(Scalar::u32)), {address});
  };
  const auto only_if = [&](Id condition, const auto& body) {
    const Id inside = module.fresh_id();
    const Id after = module.fresh_id();
    out.code.add(OpSelectionMerge, {after, spv::SelectionControlMask::MaskNone});
    out.code.add(OpBranchConditional, {condition, inside, after});
    out.begin_block(inside);
    body();
    out.code.add(OpBranch, {after});
    out.begin_block(after);
  };

  // There is no probe on a device that only pretends to lack the feature.
  only_if(out.emit(OpINotEqual, Scalar::u1, {probe, out.integer(Scalar::u64, 0)}), [&] {
    const Id wanted =
        out.emit(OpLoad, Scalar::u32, {member(offsetof(LoopProbe, turns)), spv::MemoryAccessMask::Aligned, 4});
    const Id before = out.current_block();
    const Id loop = module.fresh_id();
    const Id after = module.fresh_id();
    const Id taken = module.fresh_id();
    out.code.add(OpBranch, {loop});
    out.begin_block(loop);
    const Id so_far = out.emit(OpPhi, Scalar::u32, {out.word(0), before, taken, loop});
    out.code.add(OpIAdd, {out.type(Scalar::u32), taken, so_far, out.word(1)});
    const Id goes_on = out.emit(OpULessThan, Scalar::u1, {taken, wanted});
    out.code.add(OpLoopMerge, {after, loop, spv::LoopControlMask::DontUnroll});
    out.code.add(OpBranchConditional, {goes_on, loop, after});
    out.begin_block(after);
    only_if(out.emit(OpINotEqual, Scalar::u1, {taken, wanted}), [&] {
      out.code.add(OpStore,
                   {member(offsetof(LoopProbe, was_cut_short)), out.word(1), spv::MemoryAccessMask::Aligned, 4});
    });
  });
}

}  // namespace raddle::codegen::spirv
