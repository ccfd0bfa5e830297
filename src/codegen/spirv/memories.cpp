#include "codegen/spirv/memories.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <iterator>

#include "codegen/memory_rules.h"
#include "passes/effects.h"
#include "passes/gpu/merge_accesses.h"
#include "passes/gpu/shared_barrier.h"
#include "passes/gpu/spill_locals.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;
using passes::widest_access;
using spv::Capability;
using spv::Decoration;
using spv::StorageClass;

std::int64_t length_of(const ir::Memory& memory) { return std::max<std::int64_t>(memory.layout.span(), 1); }

/// Zero, but as far as a driver can tell, different in each lane.
Id varying_zero(Emission& out) {
  out.module.require(Capability::GroupNonUniform);
  const Id lane = out.built_in(spv::BuiltIn::SubgroupLocalInvocationId);
  return convert(out, out.emit(OpIMul, Scalar::u32, {lane, out.opaque_zero()}), Scalar::u32, Scalar::u64);
}

}  // namespace

Memories::Memories(Emission& emission) : out_(emission), source_(emission.source) {
  source_.walk(ir::Function::body, [&](const ir::Op& op) {
    synchronises_ |= passes::orders_device_memory(op);
    if (!passes::touches_memory(op)) return;
    const ir::Memory& memory = source_[op.memory];
    if (op.code == Opcode::tile_load || op.code == Opcode::tile_store) hold_tiles_.insert(op.memory.index);
    if (memory.space == ir::Space::shared && (op.code == Opcode::load_lanes || op.code == Opcode::store_lanes)) {
      aliases_shared_ = out_.device.has(Feature::shared_aliasing);
    }
    if (!comes_in_slot(memory)) return reserve(op);
    used_slots_.insert(memory.slot);
    if (!passes::writes_memory(op)) return;
    written_slots_.insert(memory.slot);
    written_groups_.insert(alias_key(memory));
  });
}

void Memories::reserve(const ir::Op& op) {
  const ir::Memory& memory = source_[op.memory];
  if (!starts_.try_emplace(op.memory.index, shared_bytes_).second) return;
  const std::int64_t bytes = length_of(memory) * byte_size(memory.scalar);
  if (memory.space == ir::Space::local) {
    local_bytes_ += bytes;
    if (local_bytes_ <= passes::max_gpu_local_bytes) return;
    out_.fail(op, too_many_local_bytes(source_, passes::max_gpu_local_bytes));
  }
  shared_bytes_ += (bytes + widest_access - 1) / widest_access * widest_access;
  if (shared_bytes_ > out_.device.shared_bytes) {
    out_.fail(op,
              fmt::format("the shared arrays of kernel '{}' need more than the {} bytes that this device gives a block",
                          source_.name, out_.device.shared_bytes));
  }
}

std::vector<std::uint32_t> Memories::read_slots() const {
  std::vector<std::uint32_t> slots;
  std::ranges::set_difference(used_slots_, written_slots_, std::back_inserter(slots));
  return slots;
}

bool Memories::is_written(const ir::Memory& memory) const { return written_groups_.contains(alias_key(memory)); }

Element Memories::element(ir::MemoryId memory) const {
  const Scalar scalar = source_[memory].scalar;
  const bool is_really_float =
      is_narrow_float(scalar) ? scalar == Scalar::f16 && hold_tiles_.contains(memory.index) : is_float(scalar);
  return {is_really_float ? scalar : as_unsigned(scalar)};
}

bool Memories::has_views(ir::MemoryId memory) const {
  return comes_in_slot(source_[memory]) || (source_[memory].space == ir::Space::shared && aliases_shared_);
}

Id Memories::type(Element element) {
  const Id scalar = out_.exact_type(element.scalar);
  return element.count > 1 ? out_.vector_type(scalar, element.count) : scalar;
}

Id Memories::pointer(const ir::Op& op, Element element, int skipped) {
  const ir::Memory& memory = source_[op.memory];
  const std::int64_t displacement = op.immediate + skipped;
  if (comes_in_slot(memory)) return device_pointer(op, element, displacement);
  return memory.space == ir::Space::shared ? shared_pointer(op, element, displacement)
                                           : local_pointer(op, displacement);
}

/// Barriers and fences order only the accesses that are not private.
Words Memories::access_operands(const ir::Op& op, int alignment) const {
  using Access = spv::MemoryAccessMask;
  const ir::Memory& memory = source_[op.memory];
  if (memory.space == ir::Space::local) return {};
  if (memory.space == ir::Space::shared) return {Access::NonPrivatePointer};
  return {synchronises_ && is_written(memory) ? Access::Aligned | Access::NonPrivatePointer : Access::Aligned,
          alignment};
}

void Memories::begin_function() {
  bases_.clear();
  addresses_.clear();
}

Id Memories::array_type(Id element, std::int64_t length) {
  return out_.module.type(OpTypeArray, {element, out_.word(length)});
}

Id Memories::block_type(Element element, std::int64_t length) {
  Module& module = out_.module;
  const Id array = length == 0 ? module.distinct_type(OpTypeRuntimeArray, {type(element)})
                               : module.distinct_type(OpTypeArray, {type(element), out_.word(length)});
  module.decorate(array, {Decoration::ArrayStride, element.bytes()});
  const Id block = module.distinct_type(OpTypeStruct, {array});
  module.decorate(block, {Decoration::Block});
  module.decorate_member(block, 0, {Decoration::Offset, 0});
  return block;
}

Id Memories::index(const ir::Op& op, std::int64_t displacement) {
  const ir::Value offset = source_.subscript(op).front();
  if (const std::optional<Bits> bits = source_.constant(offset)) return out_.word(*bits + displacement);
  const Id index = convert(out_, out_[offset], source_.type(offset).scalar, Scalar::i32);
  return displacement == 0 ? index : out_.emit(OpIAdd, Scalar::i32, {index, out_.word(displacement)});
}

/// Leaves out the displacement. The sum is in 64 bits, because a driver may follow an access chain in 32.
Id Memories::address(const ir::Op& op) {
  const ir::Memory& memory = source_[op.memory];
  Id& base = bases_[op.memory.index];
  if (base == 0) {
    base = out_.in_prologue([&] {
      Id start = out_.slot(memory.slot);
      if (!out_.device.has(Feature::masked_loads)) start = out_.emit(OpIAdd, Scalar::u64, {start, varying_zero(out_)});
      // See `legalise_memory`: these may be the words that hold narrower scalars.
      const bool rounds_down = memory.scalar == Scalar::u32 && memory.alignment == 0;
      return rounds_down ? out_.emit(OpBitwiseAnd, Scalar::u64, {start, out_.integer(Scalar::u64, -4)}) : start;
    });
  }
  const ir::Value offset = source_.subscript(op).front();
  Id& address = addresses_[{out_.current_block(), op.memory.index, offset.index}];
  if (address == 0) {
    const Scalar scalar = source_.type(offset).scalar;
    const Id wide = convert(out_, out_[offset], source_[offset].range.is_non_negative() ? as_unsigned(scalar) : scalar,
                            Scalar::u64);
    const Id bytes = out_.emit(OpIMul, Scalar::u64, {wide, out_.integer(Scalar::u64, byte_size(memory.scalar))});
    address = out_.emit(OpIAdd, Scalar::u64, {base, bytes});
  }
  return address;
}

Id Memories::device_pointer(const ir::Op& op, Element element, std::int64_t displacement) {
  constexpr StorageClass storage = StorageClass::PhysicalStorageBuffer;
  const ir::Memory& memory = source_[op.memory];
  Module& module = out_.module;
  Id& block = device_blocks_[{element, is_written(memory)}];
  if (block == 0) {
    if (element.bytes() == 1) module.require(Capability::StorageBuffer8BitAccess);
    if (element.bytes() == 2) module.require(Capability::StorageBuffer16BitAccess);
    block = block_type(element, 0);
    // Together these let a driver use its read-only cache.
    if (!is_written(memory)) {
      module.decorate_member(block, 0, {Decoration::NonWritable});
      module.decorate_member(block, 0, {Decoration::Restrict});
    }
  }
  Id at = address(op);
  if (const std::int64_t bytes = memory.byte_offset + (displacement * byte_size(memory.scalar)); bytes != 0) {
    at = out_.emit(OpIAdd, Scalar::u64, {at, out_.integer(Scalar::u64, bytes)});
  }
  const Id start = out_.emit(OpConvertUToPtr, module.pointer_type(storage, block), {at});
  return out_.emit(OpAccessChain, module.pointer_type(storage, type(element)), {start, out_.word(0), out_.word(0)});
}

Id Memories::shared_pointer(const ir::Op& op, Element element, std::int64_t displacement) {
  constexpr StorageClass storage = StorageClass::Workgroup;
  const ir::Memory& memory = source_[op.memory];
  Module& module = out_.module;
  const Id pointer = module.pointer_type(storage, type(element));
  if (!aliases_shared_) {
    Id& variable = shared_variables_[op.memory.index];
    if (variable == 0) variable = module.global_variable(storage, array_type(type(element), length_of(memory)));
    return out_.emit(OpAccessChain, pointer, {variable, index(op, displacement)});
  }

  Id& view = shared_views_[element];
  if (view == 0) {
    module.require(Capability::WorkgroupMemoryExplicitLayoutKHR, "SPV_KHR_workgroup_memory_explicit_layout");
    if (element.bytes() == 1) module.require(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR);
    if (element.bytes() == 2) module.require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR);
    view = module.global_variable(storage, block_type(element, shared_bytes_ / element.bytes()));
    module.decorate(view, {Decoration::Aliased});
  }
  Id position = index(op, displacement + (starts_.at(op.memory.index) / byte_size(memory.scalar)));
  if (const unsigned scalars = element.bytes() / byte_size(memory.scalar); scalars > 1) {
    position = out_.emit(OpShiftRightLogical, Scalar::u32, {position, out_.word(std::countr_zero(scalars))});
  }
  return out_.emit(OpAccessChain, pointer, {view, out_.word(0), position});
}

Id Memories::local_pointer(const ir::Op& op, std::int64_t displacement) {
  const ir::Memory& memory = source_[op.memory];
  const Id cell = out_.type(memory.cell());
  Id& variable = bases_[op.memory.index];
  if (variable == 0) variable = out_.local_variable(array_type(cell, length_of(memory)));
  return out_.emit(OpAccessChain, out_.module.pointer_type(StorageClass::Function, cell),
                   {variable, index(op, displacement)});
}

}  // namespace raddle::codegen::spirv
