// Eigenvectors and linear systems of small matrices, in Taichi's conventions. Integers become the default float.
#pragma once

#include "raddle/lang/expr.h"

namespace raddle::lib {

struct Eigensystem {
  lang::Expr values;
  /// A column of length 1 for each value.
  lang::Expr vectors;
};

/// Of the symmetric part of a 2x2 or 3x3 matrix. The values fall for 2x2 and rise for 3x3, and the vectors are
/// orthogonal even where values repeat.
Eigensystem sym_eig(const lang::Expr& matrix);

/// Of any 2x2 matrix. A row of `values` is a real and an imaginary part, the greater value first. `vectors` is 4x2, and
/// a column holds two such pairs. A defective matrix has its one direction twice.
Eigensystem eig(const lang::Expr& matrix);

/// The x with `matrix * x = vector`, for a 2x2 or 3x3 matrix. A zero pivot gives infinities or NaNs.
lang::Expr solve(const lang::Expr& matrix, const lang::Expr& vector);

}  // namespace raddle::lib
