#include "codegen/spirv/emission.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "codegen/memory_rules.h"
#include "passes/effects.h"
#include "raddle/core/error.h"
#include "runtime/vulkan/arguments.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;
using runtime::vulkan::Grid;

constexpr int grid_members = sizeof(Grid) / sizeof(std::uint32_t);

/// NVIDIA's driver is less often wrong if nothing has to be narrowed, so no more of a slot is read than is used.
std::vector<SlotWord> slot_words(const ir::Function& source, const std::vector<std::uint32_t>& uses) {
  std::map<std::uint32_t, Scalar> words;
  for (const ir::Op& op : source.ops) {
    if (op.code != Opcode::param || uses[op.result().index] == 0) continue;
    Scalar& word = words.try_emplace(op.immediate, Scalar::u32).first->second;
    if (bit_width(source.type(op.result()).scalar) == 64) word = Scalar::u64;
  }
  source.walk(ir::Function::body, [&](const ir::Op& op) {
    if (passes::touches_memory(op) && comes_in_slot(source[op.memory])) words[source[op.memory].slot] = Scalar::u64;
  });
  return {words.begin(), words.end()};
}

}  // namespace

Emission::Emission(const ir::Function& source, const Capabilities& device, int block_size)
    : source(source),
      device(device),
      block_size(block_size),
      uses(passes::count_uses(source)),
      values_(source.values.size()),
      slot_words_(slot_words(source, uses)) {}

std::vector<std::uint32_t> Emission::parameter_slots() const {
  const auto numbers = std::views::keys(slot_words_);
  return {numbers.begin(), numbers.end()};
}

Scalar Emission::holder(Scalar scalar) const {
  if (bit_width(scalar) == 8) return device.has(Feature::int8) ? Scalar::u8 : Scalar::u32;
  if (bit_width(scalar) == 16) return device.has(Feature::int16) ? Scalar::u16 : Scalar::u32;
  return is_integer(scalar) ? as_unsigned(scalar) : scalar;
}

Id Emission::type(ir::Type type) { return type.tile ? tile_type(*this, type) : exact_type(holder(type.scalar)); }

Id Emission::exact_type(Scalar scalar) {
  if (scalar == Scalar::u1) return module.type(OpTypeBool);
  if (is_float(scalar)) return float_type(scalar);
  if (bit_width(scalar) == 8 && device.has(Feature::int8)) module.require(spv::Capability::Int8);
  if (bit_width(scalar) == 16 && device.has(Feature::int16)) module.require(spv::Capability::Int16);
  return module.type(OpTypeInt, {bit_width(scalar), is_signed_integer(scalar)});
}

/// Left to itself, a driver may assume that there are no NaNs, infinities, signed zeros or subnormals.
Id Emission::float_type(Scalar scalar) {
  using spv::Capability;
  using spv::ExecutionMode;
  const int width = bit_width(scalar);
  if (width != 32) module.require(width == 16 ? Capability::Float16 : Capability::Float64);
  if (width != 16 && device.has(Feature::special_floats)) {
    module.require(Capability::SignedZeroInfNanPreserve);
    module.set_mode(ExecutionMode::SignedZeroInfNanPreserve, {width});
  }
  // Those of f32 slow the hardware's approximations.
  const bool keeps_subnormals = width == 32 ? device.has(Feature::subnormals) && !source.fast_math
                                            : width == 64 && device.has(Feature::subnormals64);
  if (keeps_subnormals) {
    module.require(Capability::DenormPreserve);
    module.set_mode(ExecutionMode::DenormPreserve, {width});
  }
  return module.type(OpTypeFloat, {width});
}

Id Emission::constant(Scalar scalar, Bits bits) {
  if (scalar == Scalar::u1) return module.constant(bits != 0 ? OpConstantTrue : OpConstantFalse, type(scalar));
  const int width = bit_width(holder(scalar));
  if (width == 64) return module.constant(OpConstant, type(scalar), {bits, bits >> 32});
  return module.constant(OpConstant, type(scalar), {bits & ((Bits{1} << width) - 1)});
}

const Ids& Emission::lanes(ir::Value value) {
  Ids& known = values_[value.index];
  if (known.empty()) known.assign(source.type(value).lanes, leaf(value));
  return known;
}

Ids Emission::lanes(std::span<const ir::Value> values) {
  Ids all;
  for (const ir::Value value : values) {
    const Ids& own = lanes(value);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

Id Emission::leaf(ir::Value value) {
  const ir::Type wanted = source.type(value);
  const ir::Op& op = source[source[value].op];
  if (wanted.tile) return module.constant(OpConstantNull, type(wanted));
  if (op.code == Opcode::constant) return constant(wanted.scalar, op.immediate);
  const Scalar word = slot_words_[slot_position(op.immediate)].second;
  return in_prologue([&] { return from_word(*this, slot(op.immediate), word, wanted.scalar); });
}

Id Emission::emit(spv::Op op, Id type, const Words& operands) {
  const Id result = module.fresh_id();
  code.add(op, joined({type, result}, operands));
  return result;
}

Id Emission::glsl(GLSLstd450 instruction, Scalar scalar, const Words& operands) {
  return emit(OpExtInst, scalar, joined({module.glsl_instructions(), instruction}, operands));
}

Id Emission::precise(Id result) {
  module.decorate(result, {spv::Decoration::NoContraction});
  return result;
}

void Emission::begin_function() {
  for (const ir::Op& op : source.ops) {
    if (op.code == Opcode::param) values_[op.result().index].clear();
  }
  slots_.clear();
  code = variables_ = prologue_ = {};
  block_ = first_block_ = module.fresh_id();
}

void Emission::begin_block(Id label) {
  code.add(OpLabel, {label});
  block_ = label;
}

Id Emission::in_prologue(const std::function<Id()>& compute) {
  if (std::exchange(is_in_prologue_, true)) return compute();
  std::swap(code, prologue_);
  const Id result = compute();
  std::swap(code, prologue_);
  is_in_prologue_ = false;
  return result;
}

Id Emission::local_variable(Id pointee) {
  const Id id = module.fresh_id();
  constexpr auto storage = spv::StorageClass::Function;
  variables_.add(OpVariable, {module.pointer_type(storage, pointee), id, storage});
  return id;
}

void Emission::end_function(Code header) {
  header.add(OpLabel, {first_block_});
  for (const Code* part : {&variables_, &prologue_, &code}) header.append(*part);
  header.add(OpFunctionEnd);
  module.add_function(header);
}

Id Emission::built_in(spv::BuiltIn which, bool is_vector) {
  const Id held = is_vector ? vector_type(type(Scalar::u32), 3) : type(Scalar::u32);
  Id& variable = built_ins_[which];
  if (variable == 0) {
    variable = module.global_variable(spv::StorageClass::Input, held);
    module.decorate(variable, {spv::Decoration::BuiltIn, which});
  }
  const Id value = emit(OpLoad, held, {variable});
  return is_vector ? emit(OpCompositeExtract, Scalar::u32, {value, 0}) : value;
}

Id Emission::push_constant(int member, Scalar scalar) {
  constexpr auto storage = spv::StorageClass::PushConstant;
  if (push_constants_ == 0) {
    Words members(grid_members, type(Scalar::u32));
    if (runtime::vulkan::pushes_parameters(slot_words_.size(), device)) {
      for (const auto& entry : slot_words_) members.emplace_back(type(entry.second));
    } else {
      members.emplace_back(type(Scalar::u64));
    }
    const Id block = module.distinct_type(OpTypeStruct, members);
    module.decorate(block, {spv::Decoration::Block});
    for (std::size_t offset = 0, k = 0; k < members.size(); ++k) {
      module.decorate_member(block, static_cast<int>(k), {spv::Decoration::Offset, offset});
      offset += k < grid_members ? sizeof(std::uint32_t) : sizeof(Bits);
    }
    push_constants_ = module.global_variable(storage, block);
  }
  const Id pointer = module.pointer_type(storage, type(scalar));
  return emit(OpLoad, scalar, {emit(OpAccessChain, pointer, {push_constants_, word(member)})});
}

Id Emission::opaque_zero() {
  return glsl(GLSLstd450SMin, Scalar::u32, {grid(offsetof(runtime::vulkan::Grid, block_count)), word(0)});
}

Id Emission::opaque(Scalar scalar, Id value) {
  const Id zero = opaque_zero();
  // Two exclusive ors would cancel.
  return emit(OpBitwiseOr, scalar, {value, bit_width(holder(scalar)) == 32 ? zero : emit(OpUConvert, scalar, {zero})});
}

Id Emission::grid(std::size_t offset) {
  return push_constant(static_cast<int>(offset / sizeof(std::uint32_t)), Scalar::u32);
}

int Emission::slot_position(std::uint32_t number) const {
  return static_cast<int>(std::ranges::lower_bound(slot_words_, number, {}, &SlotWord::first) - slot_words_.begin());
}

Id Emission::slot(std::uint32_t number) {
  Id& value = slots_[number];
  if (value != 0) return value;
  const int position = slot_position(number);
  const Scalar word = slot_words_[position].second;
  return value = in_prologue([&] {
           if (runtime::vulkan::pushes_parameters(slot_words_.size(), device)) {
             return push_constant(grid_members + position, word);
           }
           const Id address =
               emit(OpIAdd, Scalar::u64,
                    {push_constant(grid_members, Scalar::u64), constant(Scalar::u64, position * sizeof(Bits))});
           const Id pointer = module.pointer_type(spv::StorageClass::PhysicalStorageBuffer, type(word));
           return emit(OpLoad, word,
                       {emit(OpConvertUToPtr, pointer, {address}), spv::MemoryAccessMask::Aligned, sizeof(Bits)});
         });
}

void Emission::fail(const ir::Op& op, const std::string& message) const {
  throw Error(ErrorKind::device, message, source.locations->chain(op.location));
}

void Emission::unexpected(const ir::Op& op) const {
  throw Error(ErrorKind::internal, fmt::format("'{}' reached the SPIR-V emitter", name(op.code)),
              source.locations->chain(op.location));
}

}  // namespace raddle::codegen::spirv
