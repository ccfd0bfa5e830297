#pragma once

#include "ir/function.h"

namespace raddle::passes {

/// Unrolls inner loops that walk an aligned array, either way, and gives the accesses of the unrolled turns one offset,
/// so that they merge into 16 bytes each. Such loops are otherwise bound by the number of accesses, the more so if each
/// thread has a row of its own.
ir::Function widen_walks(const ir::Function& task);

}  // namespace raddle::passes
