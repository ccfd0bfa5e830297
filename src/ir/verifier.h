#pragma once

#include "ir/function.h"

namespace raddle::ir {

/// Checks the rules of `ops.def`: types, operand counts, visibility of values and the shape of regions. Throws an
/// internal `Error` that names the first op to break one.
void verify(const Function& function);

}  // namespace raddle::ir
