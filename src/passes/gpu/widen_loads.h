#pragma once

#include "ir/function.h"

namespace raddle::passes {

/// Unrolls short inner loops that walk an aligned array, and gives the loads of the unrolled turns one offset, so that
/// they merge into 16-byte loads. Such loops are otherwise bound by the number of load instructions.
ir::Function widen_loads(const ir::Function& task);

}  // namespace raddle::passes
