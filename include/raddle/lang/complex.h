// Complex numbers: values of `Shape::complex()`, whose parts are f32 or f64. `apply`, `select` and `coerce` take them
// too. The functions here also take a real scalar, as a number whose imaginary part is 0.
#pragma once

#include "raddle/lang/expr.h"

namespace raddle::lang {

Expr make_complex(const Expr& real, const Expr& imaginary);
Expr real_part(const Expr& z);
Expr imaginary_part(const Expr& z);
Expr conjugate(const Expr& z);
/// The angle from the positive real axis, in [-pi, pi].
Expr phase(const Expr& z);

}  // namespace raddle::lang
