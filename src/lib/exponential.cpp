// exp(x) is 2^n exp(r), where n is the integer nearest x / ln(2) and r = x - n ln(2) is small enough for a polynomial.
#include <cmath>
#include <numbers>

#include "lib/elementary.h"

namespace raddle::lib::elementary {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// exp(x) = 2^n (1 + head + tail), where `head` is exact and `tail` is small.
struct Expansion {
  Expr n;
  Expr head;
  Expr tail;
};

/// Of `x + correction`. A correction of -0 folds away.
Expansion expand(const Expr& x, const Expr& correction) {
  const Coefficients& table = format_of(x).coefficients;
  const Expr n = rint(x * log2e);
  const Expr head = fma(n, -table.ln2[0], x);
  const Expr rest = (n * -table.ln2[1]) + correction;
  const Expr r = head + rest;
  const Expr series = polynomial(table.exp, r);
  return {n, head, fma(r * r, series, rest)};
}

}  // namespace

Expr exp(const Pair& x) {
  const Format& format = format_of(x.high);
  const double limit = (format.bias + format.mantissa_bits + 3) * ln2;
  const auto [n, head, tail] =
      expand(at_most(at_least(x.high, -limit), limit), where(abs(x.high) < limit, x.low, -0.0));
  // In two steps, since 2^n may be out of range when the result is not. The last product rounds a denormal.
  const Expr half = floor(n * 0.5);
  const Expr scaled = (1.0 + (head + tail)) * power_of_two(half);
  return scaled * power_of_two(n - half);
}

Expr exp(const Expr& x) { return exp(Pair{x, like(x, -0.0)}); }

Expr quick_exp(const Expr& x) {
  const Format& format = format_of(x);
  const Coefficients& table = format.coefficients;
  // The result is 2 exp(r) times 2^(n - 1), and at these two limits that power's bits are those of 0 and infinity.
  const Expr bounded = at_most(at_least(x, (1 - format.bias) * ln2), (format.bias + 2) * ln2);
  const Expr n = rint(bounded * log2e);
  const Expr r = fma(n, -table.ln2[1], fma(n, -table.ln2[0], bounded));
  Coefficients::Polynomial doubled = {2, 2};
  for (const double coefficient : table.exp) doubled.push_back(2 * coefficient);
  const Expr series = polynomial(doubled, r);
  return series * power_of_two(n, -1);
}

Expr expm1(const Expr& x) {
  const Format& format = format_of(x);
  const Expr bounded = at_most(at_least(x, -(format.mantissa_bits + 4) * ln2), (format.bias + 1.25) * ln2);
  const auto [n, head, tail] = expand(bounded, like(x, -0.0));
  // Half the result, because 2^n itself may overflow. Where the terms cancel, the inner sum is exact.
  const Expr scale = power_of_two(n, -1);
  const Expr half = fma(scale, tail, fma(scale, head, scale - 0.5));
  const Expr result = half * 2.0;
  return where(abs(x) < std::ldexp(1.0, -format.mantissa_bits - 2), x, result);
}

Expr tanh(const Expr& x) {
  const Expr size = abs(x);
  const Expr small = odd_tail(format_of(x).coefficients.tanh, size, size);
  const Expr large = fma(1.0 / (quick_exp(size * 2.0) + 1.0), -2.0, 1.0);
  const Expr result = where(size < 0.625, small, large);
  return flip_sign(result, sign_of(x));
}

Expr erf(const Expr& x) {
  const Format& format = format_of(x);
  const double rounds_to_one = format.real == Scalar::f32 ? 4 : 6;
  const Expr size = abs(x);
  const Expr excess = polynomial(format.coefficients.erf, size * size);
  // Near the least normal number the product is subnormal, and some devices would drop it.
  const double tiny = std::ldexp(1.0, format.mantissa_bits - format.bias);
  const Expr small = where(size < tiny, size * (2 * std::numbers::inv_sqrtpi), fma(size, excess, size));
  const Expr large = 1.0 - quick_exp(polynomial(format.coefficients.log_erfc, at_most(size, rounds_to_one) - 1.0));
  const Expr result = where(size < 1.0, small, large);
  return flip_sign(result, sign_of(x));
}

}  // namespace raddle::lib::elementary
