// The binary form of a SPIR-V module: its sections, each filled as the need arises.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "codegen/spirv/enumerants.h"

namespace raddle::codegen::spirv {

using Id = std::uint32_t;
using Ids = std::vector<Id>;

/// An operand: an id, a literal or an enumerant.
struct Word {
  std::uint32_t value;

  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Word(T value) : value(static_cast<std::uint32_t>(value)) {}  // NOLINT(google-explicit-constructor)
  auto operator<=>(const Word&) const = default;
};
using Words = std::vector<Word>;

template <class Range>
Words joined(Words first, const Range& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

/// A run of instructions.
struct Code {
  Words words;

  void add(spv::Op op, const Words& operands = {});
  void append(const Code& other) { words.insert(words.end(), other.words.begin(), other.words.end()); }
};

class Module {
 public:
  Module();

  Id fresh_id() { return next_id_++; }
  [[nodiscard]] Id glsl_instructions() const { return glsl_instructions_; }

  void require(spv::Capability capability, std::string_view extension = {});
  void set_mode(spv::ExecutionMode mode, const Words& operands) { modes_.insert(joined({mode}, operands)); }

  // Equal requests get the same id.
  Id type(spv::Op op, const Words& operands = {});
  Id constant(spv::Op op, Id type, const Words& operands = {});
  Id pointer_type(spv::StorageClass storage, Id pointee) { return type(spv::Op::OpTypePointer, {storage, pointee}); }
  /// An array or a struct that can be decorated without affecting its twins.
  Id distinct_type(spv::Op op, const Words& operands);
  Id global_variable(spv::StorageClass storage, Id pointee);

  void decorate(Id target, const Words& decoration);
  void decorate_member(Id type, int member, const Words& decoration);
  void add_function(const Code& code) { functions_.append(code); }

  /// The bytes of a compute shader, whose entry point is called `entry_name`.
  [[nodiscard]] std::string finish(Id entry) const;
  static constexpr const char* entry_name = "main";

 private:
  Id next_id_ = 1;
  Id glsl_instructions_ = fresh_id();
  std::set<spv::Capability> capabilities_;
  std::set<std::string_view> extensions_;
  std::set<Words> modes_;
  std::map<Words, Id> declared_;
  Ids globals_;
  Code decorations_;
  Code declarations_;
  Code functions_;
};

}  // namespace raddle::codegen::spirv
