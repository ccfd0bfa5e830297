#pragma once

#include "ir/function.h"

namespace raddle::passes {

bool has_marks(const ir::Function& function);
/// `derive_as` and `coefficient` mean nothing once autodiff is done. Without them, the rules that they mark are dead.
ir::Function drop_marks(const ir::Function& function);

}  // namespace raddle::passes
