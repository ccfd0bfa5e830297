// The bits of an f32 or f64, and the steps that the maths routines share.
#pragma once

#include <limits>

#include "lib/arithmetic.h"
#include "lib/coefficients.h"

namespace raddle::lib {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Format {
  Scalar real;
  Scalar word;  ///< The unsigned integer of the same width.
  int width;
  int mantissa_bits;  ///< Those stored.
  int bias;
  const Coefficients& coefficients;
};
const Format& format_of(const Expr& x);

/// A number held as the exact sum of two floats, for twice the precision.
struct Pair {
  Expr high;
  Expr low;
};
/// Exact if `a` is a multiple of the last place of `b`, as it is when it is the larger.
Pair exact_sum(const Expr& a, const Expr& b);

Expr bits_of(const Expr& x);
Expr from_bits(const Format& format, const Expr& bits);
/// A word with the sign bit of `x` and nothing else.
Expr sign_of(const Expr& x);
/// Negates `x` if the word's top bit is set. Its other bits must be clear.
Expr flip_sign(const Expr& x, const Expr& sign);

/// A word whose low bits are those of `n + offset`, for a float `n` that is an integer and fits its mantissa twice.
/// This takes one addition, where a conversion must saturate and, for f64, may have no vector instruction.
Expr low_bits(const Expr& n, int offset = 0);
/// 2^(n + offset), for a float `n` that is an integer. One step below the normal range is 0, and one above is infinity.
Expr power_of_two(const Expr& n, int offset = 0);

/// Unlike min and max these keep a NaN, and they are one instruction on x86.
Expr at_least(const Expr& x, double low);
Expr at_most(const Expr& x, double high);

Expr polynomial(const Coefficients::Polynomial& coefficients, const Expr& x);
/// `addend + x^3 P(x^2)`.
Expr odd_tail(const Coefficients::Polynomial& coefficients, const Expr& x, const Expr& addend);

}  // namespace raddle::lib
