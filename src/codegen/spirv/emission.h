// What the parts of the SPIR-V emitter share.
//
// Integers have no sign in their type, and f16 and bf16 are held as their bits. On a device without 8- or 16-bit
// arithmetic those sizes are held in 32 bits, extended by their own signedness. A vector is one id for each lane, since
// GPUs compute on scalars and only memory accesses gain from being wide.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "codegen/spirv/module.h"
#include "ir/function.h"
#include "raddle/core/capabilities.h"

namespace raddle::codegen::spirv {

/// The number of a slot that a task uses, and how much of it is read.
using SlotWord = std::pair<std::uint32_t, Scalar>;

class Emission {
 public:
  Emission(const ir::Function& source, const Capabilities& device, int block_size);

  /// The type whose SPIR-V type holds values of this one.
  [[nodiscard]] Scalar holder(Scalar scalar) const;
  /// Of one lane, or of a tile.
  Id type(ir::Type type);
  /// A type of exactly that size, which may be fit only for loads, stores and conversions.
  Id exact_type(Scalar scalar);
  Id vector_type(Id lane, int lanes) { return module.type(spv::Op::OpTypeVector, {lane, lanes}); }

  Id constant(Scalar scalar, Bits bits);
  Id integer(Scalar scalar, std::int64_t value) { return constant(scalar, bits_from_integer(scalar, value)); }
  Id real(Scalar scalar, double value) { return constant(scalar, bits_from_double(scalar, value)); }
  Id word(Word value) { return constant(Scalar::u32, value.value); }

  const Ids& lanes(ir::Value value);
  /// The lanes of them all, in order.
  Ids lanes(std::span<const ir::Value> values);
  Id operator[](ir::Value scalar) { return lanes(scalar).front(); }
  Id operand(const ir::Op& op, std::uint32_t number) { return (*this)[source.operand(op, number)]; }
  void define(ir::Value value, Ids lanes) { values_[value.index] = std::move(lanes); }
  void define(ir::Value value, Id id) { define(value, Ids{id}); }

  /// An instruction with a result.
  Id emit(spv::Op op, Id type, const Words& operands);
  Id emit(spv::Op op, Scalar scalar, const Words& operands) { return emit(op, type(scalar), operands); }
  Id glsl(GLSLstd450 instruction, Scalar scalar, const Words& operands);
  Id select(Scalar scalar, Id condition, Id a, Id b) { return emit(spv::Op::OpSelect, scalar, {condition, a, b}); }
  /// Forbids the driver to fuse or reorder the arithmetic that made the result.
  Id precise(Id result);

  /// Starts a function's body afresh.
  void begin_function();
  void begin_block(Id label);
  [[nodiscard]] Id current_block() const { return block_; }
  /// What `compute` emits goes to the start of the function, where everything can see it.
  Id in_prologue(const std::function<Id()>& compute);
  Id local_variable(Id pointee);
  /// Adds the function to the module, after the instructions that declare it and its parameters.
  void end_function(Code header);

  /// Loads a u32 input, or the first component of a vector of three.
  Id built_in(spv::BuiltIn which, bool is_vector = false);
  /// A member of `runtime::vulkan::Grid`, by its offset.
  Id grid(std::size_t offset);
  /// A u32 that a driver cannot tell is zero, in any bit.
  Id opaque_zero();
  /// The same integer, but a driver cannot tell where its low word came from.
  Id opaque(Scalar scalar, Id value);
  /// Those that the task uses, in order.
  [[nodiscard]] std::vector<std::uint32_t> parameter_slots() const;
  /// The u64 in one of them, or its low word if the task uses no more.
  Id slot(std::uint32_t number);

  /// Throws at the op's line.
  [[noreturn]] void fail(const ir::Op& op, const std::string& message) const;
  [[noreturn]] void unexpected(const ir::Op& op) const;

  const ir::Function& source;
  const Capabilities& device;
  const int block_size;
  const std::vector<std::uint32_t> uses;
  Module module;
  Code code;

 private:
  Id leaf(ir::Value value);
  Id float_type(Scalar scalar);
  Id push_constant(int member, Scalar scalar);
  [[nodiscard]] int slot_position(std::uint32_t number) const;

  std::vector<Ids> values_;
  const std::vector<SlotWord> slot_words_;  ///< In order.
  std::map<spv::BuiltIn, Id> built_ins_;
  Id push_constants_ = 0;

  // Of the function being emitted.
  Id block_ = 0;
  Id first_block_ = 0;
  Code variables_;
  Code prologue_;
  bool is_in_prologue_ = false;
  std::map<std::uint32_t, Id> slots_;
};

// emit_arithmetic.cpp
void emit_lanewise(Emission& emission, const ir::Op& op);

// emit_conversion.cpp
Id convert(Emission& out, Id x, Scalar from, Scalar to);
/// The value's bits, cut or extended with zeros to the unsigned type `word`.
Id to_word(Emission& out, Id x, Scalar from, Scalar word);
/// The value in the low bits.
Id from_word(Emission& out, Id x, Scalar word, Scalar to);

// emit_loop_probe.cpp
/// Ends a task: see `runtime::vulkan::LoopProbe`.
void emit_loop_probe(Emission& out);

// emit_threads.cpp
void emit_thread_op(Emission& emission, const ir::Op& op, bool numbers_threads_by_subgroup);

// emit_tiles.cpp
class Memories;
Id tile_type(Emission& emission, ir::Type type);
void emit_tile_op(Emission& emission, Memories& memories, const ir::Op& op);

// emit_access.cpp
void emit_access(Emission& emission, Memories& memories, const ir::Op& op);

}  // namespace raddle::codegen::spirv
