// Random numbers. Each is a hash of `lang::next_draw()`, so there is no state to load, store or share between lanes.
#pragma once

#include "raddle/lang/expr.h"

namespace raddle::lib {

/// Uniform in [0, 1) for a float, and over every value for an integer or u1.
lang::Expr random(Scalar type);
/// Normal, with mean 0 and variance 1. The type is a float.
lang::Expr randn(Scalar type);

}  // namespace raddle::lib
