#pragma once

#include "raddle/core/types.h"

namespace raddle::lang {

/// Throws if a vector or matrix cannot have that many components. Call it before making any.
void check_size_limit(Shape shape);

}  // namespace raddle::lang
