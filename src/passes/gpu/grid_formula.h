#pragma once

#include "ir/function.h"
#include "runtime/launch_shape.h"

namespace raddle::passes {

/// How the host can estimate an integer from a launch's slots; empty if it cannot.
runtime::Formula grid_formula(const ir::Function& function, ir::Value count);

}  // namespace raddle::passes
