#include "raddle/lib/functions.h"

#include <cmath>
#include <numbers>

#include "lib/floats.h"

namespace raddle::lib {
namespace {

/// As a float of the type that it and `other` have in common.
Expr real_beside(const Expr& a, const Expr& other) {
  const Scalar common = promote(a.scalar(), other.scalar());
  return lang::cast(a, is_float(common) ? common : lang::default_float());
}

}  // namespace

Expr isnan(const Expr& x) { return unequal(x, x); }

Expr isinf(const Expr& x) {
  if (x.shape().is_complex) return isinf(lang::component(x, 0)) | isinf(lang::component(x, 1));
  return equal(abs(as_real(x)), infinity);
}

Frexp frexp(const Expr& x) {
  require(is_float(x.scalar()), "frexp", "a float", x);
  const Expr real = lang::cast(x, promote(x.scalar(), Scalar::f32));
  const Format& format = format_of(real);
  const Expr is_denormal = abs(real) < std::ldexp(1.0, 1 - format.bias);
  const Expr bits = bits_of(where(is_denormal, real * std::ldexp(1.0, format.mantissa_bits), real));
  const Bits exponent_mask = bits_from_double(format.real, infinity);
  const Expr fraction = from_bits(format, (bits & ~exponent_mask) | bits_from_double(format.real, 0.5));
  const Expr biased = lang::cast((bits & exponent_mask) >> format.mantissa_bits, Scalar::i32);
  const Expr exponent = where(is_denormal, biased - format.mantissa_bits, biased) - (format.bias - 1);
  const Expr is_ordinary = (abs(real) > 0.0) & (abs(real) < infinity);
  const Expr scaled = derive_as(fraction, real * derive_as(fraction / real, 0.0));
  return {lang::cast(where(is_ordinary, scaled, real), x.scalar()), where(is_ordinary, exponent, 0)};
}

Expr ffs(const Expr& x) {
  require(!is_float(x.scalar()), "ffs", "integers", x);
  return where(equal(x, 0), 0, operate(Opcode::ctz, x) + 1);
}

Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }

Expr mix(const Expr& x, const Expr& y, const Expr& amount) {
  const Expr weight = real_beside(real_beside(amount, x), y);
  const Expr from_x = x * (1.0 - weight);
  return from_x + (y * weight);
}

Expr step(const Expr& edge, const Expr& x) { return lang::cast(x >= edge, real_beside(x, edge).scalar()); }

Expr smoothstep(const Expr& low, const Expr& high, const Expr& x) {
  const Expr start = real_beside(real_beside(low, x), high);
  const Expr offset = x - start;
  const Expr t = min(max(offset / (high - start), 0.0), 1.0);
  const Expr square = t * t;
  return square * (3.0 - (t * 2.0));
}

Expr fract(const Expr& x) { return as_real(x) - floor(as_real(x)); }

Expr sign(const Expr& x) {
  const Expr real = as_real(x);
  const Expr positive = lang::cast(real > 0.0, real.scalar());
  return where(real < 0.0, -1.0, positive);
}

Expr mod(const Expr& x, const Expr& y) { return x - (y * floor(lang::true_divide(x, y))); }

Expr log2(const Expr& x) {
  // Apart, so that a power of two gives exactly its exponent. Around 1 the exponent is 0, and nothing cancels.
  const auto [fraction, exponent] = frexp(as_real(x));
  const Expr is_low = fraction < std::numbers::sqrt2 / 2;
  const Expr near_one = where(is_low, fraction * 2.0, fraction);
  const Expr whole = lang::cast(where(is_low, exponent - 1, exponent), fraction.scalar());
  return fma(log(near_one), std::numbers::log2e, whole);
}

Expr radians(const Expr& degrees) { return as_real(degrees) * (std::numbers::pi / 180); }

Expr degrees(const Expr& radians) { return as_real(radians) * (180 / std::numbers::pi); }

}  // namespace raddle::lib
