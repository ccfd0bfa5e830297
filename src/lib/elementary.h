// The routines behind `polyfill`. Each takes f32 or f64 scalars. A `quick_` one is the form for `fast_math`.
#pragma once

#include "lib/floats.h"

namespace raddle::lib::elementary {

// exponential.cpp
Expr exp(const Expr& x);
Expr exp(const Pair& x);
Expr quick_exp(const Expr& x);
Expr expm1(const Expr& x);
Expr tanh(const Expr& x);
Expr erf(const Expr& x);

// logarithm.cpp
Expr log(const Expr& x);
Expr log1p(const Expr& x);
Expr pow(const Expr& x, const Expr& y);

// trigonometry.cpp
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr tan(const Expr& x);
Expr quick_sin(const Expr& x);
Expr quick_cos(const Expr& x);
Expr quick_tan(const Expr& x);

// inverse_trigonometry.cpp
Expr asin(const Expr& x);
Expr acos(const Expr& x);
Expr atan(const Expr& x);
Expr atan2(const Expr& y, const Expr& x);

}  // namespace raddle::lib::elementary
