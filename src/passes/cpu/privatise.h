#pragma once

#include "ir/function.h"
#include "passes/target.h"

namespace raddle::passes {

/// An atomic costs a CPU twenty cycles at best, and far more when cores contend. Where a loop scatters many updates
/// into a target that it does not read, each worker gets a copy to update freely, and a later loop merges the copies.
ir::Function privatise_scatters(const ir::Function& kernel, const Target& target);

}  // namespace raddle::passes
