// The common functions of shading languages. Each works per component, and broadcasts scalars.
#pragma once

#include "raddle/lang/expr.h"

namespace raddle::lib {

// Both give u1.
lang::Expr isnan(const lang::Expr& x);
lang::Expr isinf(const lang::Expr& x);

/// `x = fraction * 2^exponent`, the fraction's magnitude in [0.5, 1). Zero, infinity and NaN come back unchanged, with
/// an exponent of 0. The exponent is i32.
struct Frexp {
  lang::Expr fraction;
  lang::Expr exponent;
};
Frexp frexp(const lang::Expr& x);

/// The position of an integer's lowest set bit, counting from 1; 0 if it has none.
lang::Expr ffs(const lang::Expr& x);

lang::Expr clamp(const lang::Expr& x, const lang::Expr& low, const lang::Expr& high);
/// `x * (1 - amount) + y * amount`.
lang::Expr mix(const lang::Expr& x, const lang::Expr& y, const lang::Expr& amount);
/// 0 below the edge and 1 from it on, as a float.
lang::Expr step(const lang::Expr& edge, const lang::Expr& x);
lang::Expr smoothstep(const lang::Expr& low, const lang::Expr& high, const lang::Expr& x);
/// `x - floor(x)`.
lang::Expr fract(const lang::Expr& x);
/// -1, 0 or 1, as a float.
lang::Expr sign(const lang::Expr& x);
/// `x - y * floor(x / y)`.
lang::Expr mod(const lang::Expr& x, const lang::Expr& y);
lang::Expr log2(const lang::Expr& x);
lang::Expr radians(const lang::Expr& degrees);
lang::Expr degrees(const lang::Expr& radians);

}  // namespace raddle::lib
