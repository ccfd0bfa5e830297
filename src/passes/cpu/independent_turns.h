#pragma once

#include <optional>
#include <vector>

#include "ir/function.h"
#include "passes/effects.h"

namespace raddle::passes {

/// If the turns of an innermost `for` loop may run side by side, gives the operation that reduces each value that it
/// carries. Layouts are lowered, and invariants hoisted.
std::optional<std::vector<Opcode>> find_independent_turns(const ir::Function& task, const Effects& effects,
                                                          const ir::Op& loop);

}  // namespace raddle::passes
