#pragma once

#include <optional>

#include "ir/function.h"
#include "passes/target.h"

namespace raddle::passes {

/// In a search for each point's nearest centre, a loop over the centres holds one along the point's row. Lanes would
/// gather from their rows again for every centre. This copies a short row once, to a local array, in which the lanes
/// lie side by side. Gives nothing if there is no such row.
std::optional<ir::Function> keep_rows(const ir::Function& kernel, const Target& target);

}  // namespace raddle::passes
