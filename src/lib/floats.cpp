#include "lib/floats.h"

#include <cmath>

namespace raddle::lib {

const Format& format_of(const Expr& x) {
  static const Format f32{Scalar::f32, Scalar::u32, 32, 23, 127, f32_coefficients()};
  static const Format f64{Scalar::f64, Scalar::u64, 64, 52, 1023, f64_coefficients()};
  return x.scalar() == Scalar::f64 ? f64 : f32;
}

Pair exact_sum(const Expr& a, const Expr& b) {
  const Expr sum = a + b;
  return {sum, (a - sum) + b};
}

Expr bits_of(const Expr& x) { return lang::bit_cast(x, format_of(x).word); }

Expr from_bits(const Format& format, const Expr& bits) { return lang::bit_cast(bits, format.real); }

Expr sign_of(const Expr& x) { return bits_of(x) & (Bits{1} << (format_of(x).width - 1)); }

Expr flip_sign(const Expr& x, const Expr& sign) { return from_bits(format_of(x), bits_of(x) ^ sign); }

Expr low_bits(const Expr& n, int offset) { return bits_of(n + (std::ldexp(1.5, format_of(n).mantissa_bits) + offset)); }

Expr power_of_two(const Expr& n, int offset) {
  const Format& format = format_of(n);
  return from_bits(format, low_bits(n, format.bias + offset) << format.mantissa_bits);
}

Expr at_least(const Expr& x, double low) { return where(x < low, low, x); }

Expr at_most(const Expr& x, double high) { return where(x > high, high, x); }

Expr polynomial(const Coefficients::Polynomial& coefficients, const Expr& x) {
  Expr sum = like(x, coefficients.back());
  for (std::size_t power = coefficients.size() - 1; power-- > 0;) sum = fma(sum, x, coefficients[power]);
  return sum;
}

Expr odd_tail(const Coefficients::Polynomial& coefficients, const Expr& x, const Expr& addend) {
  const Expr square = x * x;
  const Expr cube = x * square;
  return fma(cube, polynomial(coefficients, square), addend);
}

}  // namespace raddle::lib
