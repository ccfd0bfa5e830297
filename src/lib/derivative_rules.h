// Derivatives for routines whose own steps have none, or poor ones: they iterate, take floats apart, or branch where
// the function itself is smooth. A kernel that is not differentiated drops these rules before its first pass.
#pragma once

#include "raddle/lib/eigen.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle::lib {

// Each gives the same factors of the matrix, with their first and second derivatives. The matrix is scaled to unit.

/// Where singular values repeat, no turn of u and v follows a shear between them, so that goes to sigma's other
/// entries. Then `u * sigma * transpose(v)`, `u * transpose(v)` and symmetric functions of the values are all right.
Svd with_derivatives(const Svd& factors, const lang::Expr& matrix);
/// Where values repeat, their vectors do not turn towards each other.
Eigensystem with_derivatives(const Eigensystem& system, const lang::Expr& symmetric);
/// For the orthogonal factor of a polar decomposition. It is smooth unless two singular values cancel.
lang::Expr rotation_with_derivatives(const lang::Expr& rotation, const lang::Expr& matrix);

}  // namespace raddle::lib
