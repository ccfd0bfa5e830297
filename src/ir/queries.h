// Questions about a function that need no analysis.
#pragma once

#include <span>
#include <vector>

#include "ir/function.h"

namespace raddle::ir {

std::vector<Type> types_of(const Function& function, std::span<const Value> values);

/// Which memories the code names.
std::vector<bool> used_memories(const Function& function);

}  // namespace raddle::ir
