// Questions about loops that several passes ask.
#pragma once

#include <algorithm>

#include "ir/function.h"

namespace raddle::passes {

/// Null if the task is serial.
inline const ir::Op* parallel_loop_of(const ir::Function& task) {
  const std::vector<ir::OpId>& ops = task[ir::Function::body].ops;
  return !ops.empty() && task[ops.back()].code == Opcode::parallel ? &task[ops.back()] : nullptr;
}

/// For a value that is visible somewhere in the region. Regions are numbered as they are opened, so it is inside if its
/// own is no older.
inline bool is_inside(const ir::Function& function, ir::Value value, ir::RegionId region) {
  return function[value].region && function[value].region.index >= region.index;
}

inline bool has_exit(const ir::Function& function, const ir::Op& loop) {
  return std::ranges::any_of(function[loop.regions[0]].ops,
                             [&](ir::OpId id) { return function[id].code == Opcode::exit; });
}

}  // namespace raddle::passes
