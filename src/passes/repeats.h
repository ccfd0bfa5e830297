#pragma once

#include <vector>

#include "ir/function.h"

namespace raddle::passes {

/// The builder reuses a value only where it is visible, so what a branch computes is computed again after the branch,
/// as in `while n < 100 and f(x) > 0: x += f(x)`. For each pure op in an `if`, this gives the outermost region that
/// goes on to repeat it within the same turn of any loop; for other ops, none.
std::vector<ir::RegionId> find_repeats(const ir::Function& function);

}  // namespace raddle::passes
