#include <numbers>

#include "lib/angle_reduction.h"
#include "lib/elementary.h"

namespace raddle::lib::elementary {
namespace {

Expr is_odd(const Expr& word) { return unequal(word & 1, 0); }

/// A sign word, set if the lowest bit is.
Expr sign_from_parity(const Expr& word) { return word << (bit_width(word.scalar()) - 1); }

Expr sine(const Expr& quadrant, const Pair& remainder) {
  const auto& [r, correction] = remainder;
  const Coefficients& table = format_of(r).coefficients;
  const Expr odd = r + odd_tail(table.sin, r, correction);
  const Expr series = polynomial(table.cos, r * r);
  const Expr even = 1.0 + fma(r * r, series, -r * correction);
  const Expr value = where(is_odd(quadrant), even, odd);
  return flip_sign(value, sign_from_parity(quadrant >> 1));
}

Expr tangent(const Expr& quadrant, const Expr& of_remainder) {
  const Expr cotangent = -1.0 / of_remainder;
  return where(is_odd(quadrant), cotangent, of_remainder);
}

/// `x = n * quadrants * pi/2 + remainder`, by two pieces of pi/2 and with no care for huge angles.
struct QuickReduction {
  Expr n;
  Expr remainder;
};

QuickReduction reduce_quickly(const Expr& x, int quadrants) {
  const auto& half_pi = format_of(x).coefficients.half_pi;
  const Expr n = rint(x * (2 / std::numbers::pi / quadrants));
  return {n, fma(n, -quadrants * half_pi[1], fma(n, -quadrants * half_pi[0], x))};
}

/// The bounds hold whatever the angle, so that asin or a square root of `1 - x * x` is safe to take.
Expr finish_quickly(const Expr& value, const Expr& half_turns) {
  const Expr bounded = at_most(at_least(value, -1.0), 1.0);
  return flip_sign(bounded, sign_from_parity(low_bits(half_turns)));
}

}  // namespace

Expr sin(const Expr& x) {
  const auto [quadrant, remainder] = reduce_angle(abs(x));
  const Expr value = sine(quadrant, remainder);
  return flip_sign(value, sign_of(x));
}

Expr cos(const Expr& x) {
  const auto [quadrant, remainder] = reduce_angle(abs(x));
  return sine(quadrant + 1, remainder);
}

Expr tan(const Expr& x) {
  const auto [quadrant, remainder] = reduce_angle(abs(x));
  const auto& [r, correction] = remainder;
  const Expr tail = odd_tail(format_of(x).coefficients.tan, r, fma(r * r, correction, correction));
  const Expr value = tangent(quadrant, r + tail);
  return flip_sign(value, sign_of(x));
}

// These two reduce by half turns, so each needs one polynomial and no select, and they share the reduction.
Expr quick_sin(const Expr& x) {
  const auto [n, r] = reduce_quickly(x, 2);
  return finish_quickly(odd_tail(format_of(x).coefficients.wide_sin, r, r), n);
}

Expr quick_cos(const Expr& x) {
  const auto [n, r] = reduce_quickly(x, 2);
  const Expr square = r * r;
  return finish_quickly(fma(square, polynomial(format_of(x).coefficients.wide_cos, square), 1.0), n);
}

Expr quick_tan(const Expr& x) {
  const Coefficients& table = format_of(x).coefficients;
  const auto [n, rough] = reduce_quickly(x, 1);
  // Near a pole every bit of the remainder shows.
  const Expr r = fma(n, -table.half_pi[2], rough);
  const Expr value = odd_tail(table.tan, r, r);
  return tangent(low_bits(n), value);
}

}  // namespace raddle::lib::elementary
