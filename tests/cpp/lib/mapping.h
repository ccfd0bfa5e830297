#pragma once

#include <functional>
#include <vector>

#include "raddle/driver/device.h"
#include "raddle/lang/expr.h"

namespace raddle::test {

using Numbers = std::vector<double>;

/// Runs `function` in a parallel loop over cells of the given type, and returns the components of its results. The
/// inputs are first rounded to the type, in place.
Numbers map_cells(const Device& device, const ValueType& type, Numbers& inputs,
                  const std::function<lang::Expr(const lang::Expr&)>& function);

/// All the components of the parts, as one vector.
lang::Expr concatenate(const std::vector<lang::Expr>& parts);

}  // namespace raddle::test
