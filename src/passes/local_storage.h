#pragma once

#include <vector>

#include "ir/function.h"

namespace raddle::passes {

/// Unrolled and inlined code declares its arrays anew each time, until they fill the stack and narrow the gang. For
/// each of `arrays`, which are variables, this gives an earlier one of the same type that is dead by then, if there is
/// one; the result is by memory. A few arrays stay apart, since LLVM may yet put some in registers.
std::vector<ir::MemoryId> share_storage(const ir::Function& function, const std::vector<ir::MemoryId>& arrays);

}  // namespace raddle::passes
