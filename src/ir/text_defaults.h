// What the text form leaves out because a reader can work it out. The printer and the parser must agree on it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/function.h"

namespace raddle::ir {

inline constexpr std::array<std::string_view, 3> scope_names{"subgroup", "block", "device"};
inline constexpr std::array<std::string_view, 4> role_names{"", "left", "right", "sum"};
inline constexpr std::array<std::string_view, 4> space_names = {"argument", "frame", "local", "shared"};
inline constexpr std::array<std::string_view, 4> external_kinds{"address", "llvm", "assembly", "intrinsic"};

/// The types of an op's results when none is written.
std::vector<Type> implied_results(const Function& function, Opcode code, std::span<const Value> operands,
                                  const Attributes& attributes);

/// The stride of each digit when none is written: packed in row-major order, or dynamic if any extent is.
std::vector<std::int64_t> implied_strides(const Layout& layout);

/// One past the last slot that the code reads.
std::uint32_t implied_slot_count(const Function& function);

}  // namespace raddle::ir
