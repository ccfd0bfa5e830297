#pragma once

#include <optional>

#include "ir/function.h"

namespace raddle::passes {

/// Unrolls a short inner loop along a row, as in `y[i, k]`, so that the row is treated as a vector would be: its cells
/// are loaded together, and can be kept in registers. Gives nothing if there is no such loop.
std::optional<ir::Function> unroll_rows(const ir::Function& kernel);

}  // namespace raddle::passes
