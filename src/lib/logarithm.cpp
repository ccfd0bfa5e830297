// log(x) is k ln(2) + log(1 + f), where x = 2^k (1 + f) and 1 + f is within a factor sqrt(2) of 1. With s = f / (2 +
// f), log(1 + f) is 2 atanh(s), whose series is short.
#include <cmath>
#include <numbers>

#include "lib/elementary.h"

namespace raddle::lib::elementary {
namespace {

struct Reduced {
  Expr k;
  Expr f;
};

/// Of a positive normal number.
Reduced reduce_normal(const Expr& x) {
  const Format& format = format_of(x);
  const Bits threshold = bits_from_double(format.real, std::numbers::sqrt2 / 2);
  const Expr above = bits_of(x) - threshold;
  const Expr mantissa = from_bits(format, (above & ((Bits{1} << format.mantissa_bits) - 1)) + threshold);
  // Through the top 32 bits, because AVX2 can neither shift nor convert signed 64-bit lanes.
  const int dropped = format.width - 32;
  const Expr k = lang::cast(above >> dropped, Scalar::i32) >> (format.mantissa_bits - dropped);
  return {lang::cast(k, format.real), mantissa - 1.0};
}

Reduced reduce_positive(const Expr& x) {
  const Format& format = format_of(x);
  const Expr is_denormal = x < std::ldexp(1.0, 1 - format.bias);
  const auto [k, f] = reduce_normal(where(is_denormal, x * std::ldexp(1.0, format.mantissa_bits), x));
  return {where(is_denormal, k - format.mantissa_bits, k), f};
}

Expr log_of(const Reduced& x) {
  const auto& [k, f] = x;
  const Coefficients& table = format_of(f).coefficients;
  Expr tail = k * table.ln2[1];
  if (f.scalar() == Scalar::f32) {
    // Six more terms cost less than a division.
    const Expr series = polynomial(table.log, f);
    tail = fma(f * f, series, tail);
  } else {
    const Expr s = f / (f + 2.0);
    const Expr square = s * s;
    const Expr series = polynomial(table.atanh, square);
    tail = fma(-s, fma(square * -2.0, series, f), tail);  // 2s = f - s f.
  }
  return fma(k, table.ln2[0], f + tail);
}

/// `usual` where x is positive and finite, and otherwise log(x).
Expr with_special_cases(const Expr& x, const Expr& usual) {
  const Expr positive = where(x < infinity, usual, x);
  const Expr other = where(equal(x, 0.0), like(x, -infinity), not_a_number);
  return where(x > 0.0, positive, other);
}

// pow multiplies the logarithm's relative error by up to 2^10, so this carries the two leading terms of the series as
// pairs. Each product that must round is an operand of an fma, where contraction cannot reach it.
Pair extended_log(const Expr& x) {
  const Coefficients& table = format_of(x).coefficients;
  const auto [k, f] = reduce_positive(x);
  const Expr s = f / (f + 2.0);
  const Expr s_error = fma(-s, f, fma(s, -2.0, f)) * fma(s, -0.5, 0.5);  // 1 / (2 + f) = (1 - s) / 2.
  const Expr square = s * s;
  const Expr cube = square * s;
  const Expr square_error = fma(s, s, -square);
  const Expr cube_error = fma(square_error, s, fma(square, s, -cube));

  const Expr atanh = fma(cube, table.third[0], s);
  Expr rest = fma(cube, table.third[0], s - atanh);
  rest = fma(cube_error, table.third[0], rest);
  rest = fma(s_error, polynomial({1, 1, 1}, square), rest);
  rest = fma(cube, fma(square, polynomial(table.atanh_tail, square), table.third[1]), rest);

  const Expr whole = k * table.ln2[0];
  const Expr high = fma(atanh, 2.0, whole);
  const Expr low = fma(rest, 2.0, fma(k, table.ln2[1], fma(atanh, 2.0, whole - high)));
  return exact_sum(high, low);
}

}  // namespace

Expr log(const Expr& x) { return with_special_cases(x, log_of(reduce_positive(x))); }

Expr log1p(const Expr& x) {
  const Expr sum = x + 1.0;
  const auto [k, rounded] = reduce_normal(sum);
  // The sum has lost the low bits of x, so take only k from it, unless x is so large that the 1 is what was lost.
  const Expr scale = power_of_two(-k);
  const Expr exact = fma(x, scale, scale - 1.0);
  const Expr f = where(k > format_of(x).mantissa_bits + 1, rounded, exact);
  const Expr result = with_special_cases(sum, log_of({k, f}));
  return where(equal(x, 0.0), x, result);
}

Expr pow(const Expr& x, const Expr& y) {
  const Expr size = abs(x);
  const Pair logarithm = extended_log(size);
  const Expr high = with_special_cases(size, logarithm.high);
  const Expr product = y * high;
  const Expr magnitude = exp(Pair{product, fma(y, logarithm.low, fma(y, high, -product))});

  const Expr is_whole = equal(trunc(y), y);
  const Expr half = y * 0.5;
  const Expr is_odd = is_whole & unequal(trunc(half), half);
  Expr result = flip_sign(magnitude, where(is_odd, sign_of(x), 0));
  result = where((x < 0.0) & (x > -infinity) & ~is_whole, not_a_number, result);
  return where(equal(y, 0.0) | equal(x, 1.0) | (equal(x, -1.0) & equal(abs(y), infinity)), 1.0, result);
}

}  // namespace raddle::lib::elementary
