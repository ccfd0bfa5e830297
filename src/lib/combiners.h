#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>

#include "ir/ops.h"

namespace raddle::lib {

/// Why values of the type cannot be reduced or scanned with the op, if they cannot.
inline std::optional<std::string> objection_to(Opcode combiner, const ValueType& type) {
  const bool combines = ir::is_combiner(combiner) && ir::admits(ir::info(combiner).domain, type.scalar);
  if (combines && (!type.shape.is_complex || combiner == Opcode::add)) return std::nullopt;
  return fmt::format("cannot reduce or scan {} with `{}`", to_string(type), name(combiner));
}

}  // namespace raddle::lib
