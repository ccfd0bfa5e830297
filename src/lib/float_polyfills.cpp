#include <cmath>

#include "lib/floats.h"
#include "lib/polyfills.h"

namespace raddle::lib {
namespace {

using lang::bit_cast;
using lang::cast;

// Of f16, as its bits lie when moved to the places of an f32's.
constexpr int dropped_bits = 13;
constexpr int rebias = (127 - 15) << 23;
constexpr int half_infinity = 0x7c00;
constexpr int single_infinity = 0x7f800000;

Expr widen_half(const Expr& bits) {
  const Expr magnitude = bits & 0x7fff;
  const Expr moved = magnitude << dropped_bits;
  const Expr subnormal = bits_of(cast(magnitude, Scalar::f32) * 0x1p-24);
  const Expr normal = moved + rebias;
  const Expr finite = where(magnitude < 0x400, subnormal, normal);
  const Expr special = moved | single_infinity;
  const Expr positive = where(magnitude < half_infinity, finite, special);
  return positive | ((bits ^ magnitude) << 16);
}

/// Shifts right, to nearest and ties to even.
Expr drop_bits(const Expr& word, int count) {
  const Expr is_odd = (word >> count) & 1;
  return (word + ((1 << (count - 1)) - 1) + is_odd) >> count;
}

Expr narrow_to_half(const Expr& x) {
  const Expr magnitude = bits_of(x) & 0x7fffffff;
  // The last place of a sum with a half is that of a subnormal f16.
  const Expr subnormal = bits_of(abs(x) + 0.5) - 0x3f000000;
  const Expr normal = min(drop_bits(magnitude - rebias, dropped_bits), half_infinity);
  const Expr number = where(magnitude < rebias + (1 << 23), subnormal, normal);
  const Expr positive = where(magnitude > single_infinity, 0x7e00, number);
  return positive | (sign_of(x) >> 16);
}

Expr narrow_to_brain_float(const Expr& x) {
  const Expr bits = bits_of(x);
  const Expr rounded = drop_bits(bits, 16);
  const Expr quiet = (bits >> 16) | 0x40;
  return where((bits & 0x7fffffff) > single_infinity, quiet, rounded);
}

/// Whether the size is so far from both ends of the range that a residual of it is exact.
Expr is_moderate(const Expr& x) {
  const Format& format = format_of(x);
  const Expr is_not_tiny = abs(x) > std::ldexp(1.0, (2 * format.mantissa_bits) + 2 - format.bias);
  return is_not_tiny & (abs(x) < std::ldexp(1.0, format.bias - 2));
}

Expr newton_step(const Expr& a, const Expr& b, const Expr& quotient) {
  const Expr residual = fma(-b, quotient, a);
  return fma(residual, 1.0 / b, quotient);
}

/// Knuth's sum, which is exact whichever term is the larger.
Pair two_sum(const Expr& a, const Expr& b) {
  const Expr sum = a + b;
  const Expr from_b = sum - a;
  const Expr error_in_a = a - (sum - from_b);
  return {sum, error_in_a + (b - from_b)};
}

/// An inexact sum goes to its odd neighbour, so that rounding it again is like rounding once (Boldo and Melquiond).
Expr sum_to_odd(const Expr& a, const Expr& b) {
  const auto [sum, error] = two_sum(a, b);
  const Format& format = format_of(a);
  const Expr bits = bits_of(sum);
  const Expr was_rounded_out = (bits ^ bits_of(error)) >> (format.width - 1);
  const Expr odd = from_bits(format, (bits - was_rounded_out) | 1);
  return where(abs(error) > 0.0, odd, sum);
}

/// Two parts of half the precision each, by rounding the bits.
Pair split(const Expr& x) {
  const Format& format = format_of(x);
  const std::int64_t last_place = std::int64_t{1} << ((format.mantissa_bits + 2) / 2);
  const Expr high = from_bits(format, (bits_of(x) + (last_place / 2)) & -last_place);
  return {high, x - high};
}

Expr fma_in_range(const Expr& a, const Expr& b, const Expr& c) {
  const auto [a_high, a_low] = split(a);
  const auto [b_high, b_low] = split(b);
  const Expr product = a * b;
  Expr error = (a_high * b_high) - product;
  for (const Expr& term : {a_high * b_low, a_low * b_high, a_low * b_low}) error = error + term;
  const auto [sum, lost] = two_sum(product, c);
  const Expr tail = sum_to_odd(lost, error);
  // A tail of zero must not change the sign of a zero, nor a NaN in it spoil an infinity.
  const Expr total = sum + tail;
  return where(abs(tail) > 0.0, total, sum);
}

/// Takes a quarter wherever a half of `larger`, the product or the sum might overflow.
Expr fma_near_overflow(const Expr& smaller, const Expr& larger, const Expr& c) {
  const double limit = std::ldexp(1.0, format_of(c).bias - 1);
  const Expr is_huge = (abs(smaller * larger) > limit) | (abs(c) > limit);
  const Expr is_lopsided = abs(larger) > limit;
  const Expr left = where(is_huge, smaller, where(is_lopsided, smaller * 4.0, smaller));
  const Expr right = where(is_huge | is_lopsided, larger * 0.25, larger);
  // Beside a huge product a small addend only breaks ties, and a quarter of it might be zero.
  const Expr result = fma_in_range(left, right, where(is_huge & (abs(c) > 1.0), c * 0.25, c));
  const Expr is_addend_alone_infinite = (abs(c) >= infinity) & (abs(smaller) < infinity) & (abs(larger) < infinity);
  return where(is_addend_alone_infinite, c, where(is_huge, result * 4.0, result));
}

}  // namespace

Expr widen_float(const Expr& x) {
  const Expr bits = cast(bit_cast(x, Scalar::u16), Scalar::u32);
  return bit_cast(x.scalar() == Scalar::f16 ? widen_half(bits) : bits << 16, Scalar::f32);
}

Expr narrow_float(const Expr& x, Scalar to) {
  return bit_cast(cast(to == Scalar::f16 ? narrow_to_half(x) : narrow_to_brain_float(x), Scalar::u16), to);
}

Expr refined_quotient(const Expr& a, const Expr& b) {
  const Expr quotient = a / b;
  const Expr refined = newton_step(a, b, quotient);
  Expr is_safe = is_moderate(quotient);
  for (const Expr& operand : {a, b}) is_safe = is_safe & is_moderate(operand);
  return where(is_safe, refined, quotient);
}

Expr quickly_refined_quotient(const Expr& a, const Expr& b) {
  const Expr quotient = a / b;
  const Expr refined = newton_step(a, b, quotient);
  return where(abs(refined) < infinity, refined, quotient);
}

Expr refined_root(const Expr& x) {
  const Expr root = sqrt(x);
  const Expr residual = fma(-root, root, x);
  const Expr refined = fma(residual, 0.5 / root, root);
  return where(is_moderate(x), refined, root);
}

Expr whole_by_sums(Opcode code, const Expr& x) {
  const Format& format = format_of(x);
  const double first_without_fraction = std::ldexp(1.0, format.mantissa_bits);
  const Expr size = abs(x);
  const Expr nearest = (size + first_without_fraction) - first_without_fraction;
  const Expr inwards = where(nearest > size, nearest - 1, nearest);
  const Expr outwards = where(nearest < size, nearest + 1, nearest);
  const Expr whole = code == Opcode::rint    ? nearest
                     : code == Opcode::trunc ? inwards
                     : code == Opcode::floor ? where(x < 0, outwards, inwards)
                                             : where(x < 0, inwards, outwards);
  return where(size < first_without_fraction, flip_sign(whole, sign_of(x)), x);
}

Expr fma_through_doubles(const Expr& a, const Expr& b, const Expr& c) {
  const Expr factor = cast(a, Scalar::f64);
  const Expr product = factor * cast(b, Scalar::f64);
  return cast(sum_to_odd(product, cast(c, Scalar::f64)), Scalar::f32);
}

Expr fma_by_halves(const Expr& a, const Expr& b, const Expr& c) {
  // The halves of small numbers would be subnormal, so everything is scaled up where there is room.
  const Format& format = format_of(a);
  const int lift = 3 * format.mantissa_bits;
  const double room = std::ldexp(1.0, format.bias - 2 - lift);
  const Expr has_room = (abs(a * b) < room) & (abs(c) < room);
  const auto scaled = [&](const Expr& x, int power) { return where(has_room, x * std::ldexp(1.0, power), x); };
  const Expr is_a_smaller = abs(a) < abs(b);
  const Expr smaller = scaled(where(is_a_smaller, a, b), lift);
  const Expr larger = where(is_a_smaller, b, a);
  return scaled(fma_near_overflow(smaller, larger, scaled(c, lift)), -lift);
}

}  // namespace raddle::lib
