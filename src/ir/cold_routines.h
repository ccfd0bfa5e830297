// Besides the user's recursive functions, a routine may be the slow path of a library's fast one. Such a routine is
// seldom called, calls nothing, and never waits for a lane of its own gang. Its number says so.
#pragma once

#include <algorithm>

#include "ir/function.h"

namespace raddle::ir {

inline constexpr std::int64_t first_cold_routine = 1'000'000;

/// Of a `routine` or a `call`.
inline bool is_cold(const Op& op) {
  return (op.code == Opcode::routine || op.code == Opcode::call) && op.immediate >= first_cold_routine;
}

inline std::int64_t next_cold_routine(const Function& function) {
  const std::map<std::int64_t, const Op*> routines = function.routines();
  return routines.empty() ? first_cold_routine : std::max(first_cold_routine, routines.rbegin()->first + 1);
}

}  // namespace raddle::ir
