#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace raddle {

enum class Opcode : std::uint8_t {
#define RADDLE_ELEMENTWISE(name, ...) name,
#define RADDLE_OP(name, ...) name,
#include "raddle/core/ops.def"
};

/// The op's name in the text form, which drops a trailing underscore.
std::string_view name(Opcode code);

/// The threads among which a fence or an atomic orders memory.
enum class Scope : std::uint8_t { subgroup, block, device };

/// An index into one of a function's tables, typed by `Tag`.
template <class Tag>
struct Handle {
  static constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t index = none;

  explicit operator bool() const { return index != none; }
  bool operator==(const Handle&) const = default;
};

namespace ir {
using Value = Handle<struct ValueTag>;
using MemoryId = Handle<struct MemoryTag>;
using RegionId = Handle<struct RegionTag>;
struct Memory;
}  // namespace ir

}  // namespace raddle
