#include "lib/angle_reduction.h"

#include <cmath>
#include <numbers>

#include "lang/context.h"

namespace raddle::lib {
namespace {

using lang::Context;

/// Cody and Waite's method: subtract a multiple of pi/2 a piece at a time.
ReducedAngle reduce_moderate(const Expr& angle) {
  const auto& half_pi = format_of(angle).coefficients.half_pi;
  const Expr n = rint(angle * (2 / std::numbers::pi));
  const Expr second = n * -half_pi[1];
  const Pair sum = exact_sum(fma(n, -half_pi[0], angle), second);
  const Expr low = fma(n, -half_pi[2], sum.low + fma(n, -half_pi[1], -second));
  return {low_bits(n), {sum.high, low}};
}

/// `a * b + addend`, in two words.
Pair wide_multiply_add(const Expr& a, const Expr& b, const Expr& addend) {
  const int half = bit_width(a.scalar()) / 2;
  const Bits mask = (Bits{1} << half) - 1;
  const Expr bottom = ((a & mask) * (b & mask)) + (addend & mask);
  const Expr middle = ((a >> half) * (b & mask)) + (bottom >> half) + (addend >> half);
  const Expr other_middle = ((a & mask) * (b >> half)) + (middle & mask);
  const Expr high = ((a >> half) * (b >> half)) + (middle >> half) + (other_middle >> half);
  return {high, (a * b) + addend};
}

// Payne and Hanek's method. The angle is an integer m times 2^e. Of the bits of 2^e * 2/pi, those worth 4 or more add
// whole turns, and those three words further down are too small to matter, even for the angle nearest a multiple of
// pi/2. So multiply m by the window between, lowest word first. The top two words of the product are the angle in
// quadrants, with two bits before the point. A loop and a chain of selects keep this short, since every call has a
// copy.
Pair quadrants_in_fixed_point(const Expr& angle) {
  const Format& format = format_of(angle);
  const Bits hidden_bit = Bits{1} << format.mantissa_bits;
  const Expr mantissa = (bits_of(angle) & (hidden_bit - 1)) | hidden_bit;
  // Counted from the start of a word of zeros before the table.
  const Expr start = (bits_of(angle) >> format.mantissa_bits) + (format.width - format.bias - format.mantissa_bits - 2);
  const Expr first_word = lang::cast(start / format.width, Scalar::i32);
  const Expr shift = start % format.width;

  const Context& context = Context::current();
  const ir::Value zero = Context::unwrap(like(mantissa, 0));
  const auto step = [&](ir::Value turn, const ir::Values& carried) -> ir::Values {
    const Expr number = first_word + 2 - context.wrap(turn);
    Expr word = like(mantissa, 0);
    for (int index = 0; const Bits bits : format.coefficients.two_over_pi)
      word = where(equal(number, index++), bits, word);
    const Expr window = (word << shift) | ((context.wrap(carried[0]) >> 1) >> (format.width - 1 - shift));
    const Pair product = wide_multiply_add(mantissa, window, context.wrap(carried[1]));
    return {Context::unwrap(word), Context::unwrap(product.high), Context::unwrap(product.low), carried[2]};
  };
  ir::Builder& builder = context.builder;
  const ir::Values results =
      builder.for_(builder.integer(Scalar::i32, 0), builder.integer(Scalar::i32, 4), {zero, zero, zero, zero}, step);
  return {context.wrap(results[2]), context.wrap(results[3])};
}

ReducedAngle reduce_huge(const Expr& angle) {
  const Format& format = format_of(angle);
  const auto [top, bottom] = quadrants_in_fixed_point(angle);
  const Expr quadrant = (top + (Bits{1} << (format.width - 3))) >> (format.width - 2);
  const Expr signed_top = lang::cast(top - (quadrant << (format.width - 2)), integer_type(format.width, true));

  // Half a word at a time converts exactly.
  const int half = format.width / 2;
  const Bits mask = (Bits{1} << half) - 1;
  double weight = std::ldexp(1.0, 2 - half);
  Pair fraction{lang::cast(signed_top >> half, format.real) * weight, like(angle, -0.0)};
  for (const Expr& piece : {top & mask, bottom >> half, bottom & mask}) {
    weight = std::ldexp(weight, -half);
    const Pair sum = exact_sum(fraction.high, lang::cast(piece, format.real) * weight);
    fraction = {sum.high, sum.low + fraction.low};
  }

  const auto& half_pi = format.coefficients.half_pi;
  const Expr high = fraction.high * half_pi[0];
  const Expr low = fma(fraction.low, half_pi[0], fma(fraction.high, half_pi[1], fma(fraction.high, half_pi[0], -high)));
  return {quadrant, {high, low}};
}

ir::Values unwrap(const ReducedAngle& angle) {
  return {Context::unwrap(angle.quadrant), Context::unwrap(angle.remainder.high), Context::unwrap(angle.remainder.low)};
}

}  // namespace

ReducedAngle reduce_angle(const Expr& angle) {
  const Context& context = Context::current();
  const ReducedAngle moderate = reduce_moderate(angle);
  // Beyond this the rounded quotient strays too far, and three pieces of pi/2 are too few.
  const double limit = angle.scalar() == Scalar::f32 ? 0x1p15 : 0x1p40;
  const ir::Values results = context.builder.if_(
      Context::unwrap((angle > limit) & (angle < infinity)), [&] { return unwrap(reduce_huge(angle)); },
      [&] { return unwrap(moderate); });
  return {context.wrap(results[0]), {context.wrap(results[1]), context.wrap(results[2])}};
}

}  // namespace raddle::lib
