#include "lib/maths.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lang/context.h"
#include "lib/elementary.h"

namespace raddle::lib {
namespace {

/// Adding exactly a half would round the float just below 1/2 up to 1.
Expr round_half_away(const Expr& x) {
  const Expr nearly_half = like(x, 0.5 - std::ldexp(1.0, -format_of(x).mantissa_bits - 2));
  return trunc(x + flip_sign(nearly_half, sign_of(x)));
}

Expr reciprocal_root(const Expr& x) {
  const Expr root = sqrt(x);
  // Under fast_math the builder would fold this back into rsqrt.
  ir::Builder& builder = lang::Context::current().builder;
  const bool simplified = std::exchange(builder.simplifies, false);
  Expr reciprocal = 1.0 / root;
  builder.simplifies = simplified;
  return reciprocal;
}

/// All ones where the truncated quotient is one more than the floor, and otherwise 0.
Expr floor_adjustment(const Expr& remainder, const Expr& divisor) {
  if (!is_signed_integer(divisor.scalar())) return like(divisor, 0);
  const int sign_bit = bit_width(divisor.scalar()) - 1;
  const ir::Builder& builder = lang::Context::current().builder;
  if (builder.range(lang::Context::unwrap(divisor)).is_non_negative()) return remainder >> sign_bit;
  const Expr signs_differ = (remainder ^ divisor) >> sign_bit;
  return where(equal(remainder, 0), 0, signs_differ);
}

Expr floor_divide(const Expr& a, const Expr& b) {
  const Expr quotient = a / b;
  return quotient + floor_adjustment(a % b, b);
}

Expr floor_modulo(const Expr& a, const Expr& b) {
  const Expr remainder = a % b;
  return remainder + (b & floor_adjustment(remainder, b));
}

struct Routine {
  Opcode code;
  Expr (*unary)(const Expr&) = nullptr;
  Expr (*quick)(const Expr&) = nullptr;
  Expr (*binary)(const Expr&, const Expr&) = nullptr;
};

constexpr auto routines = std::to_array<Routine>({
    {.code = Opcode::floor_div, .binary = floor_divide},
    {.code = Opcode::floor_mod, .binary = floor_modulo},
    {.code = Opcode::round, .unary = round_half_away},
    {.code = Opcode::rsqrt, .unary = reciprocal_root},
    {.code = Opcode::exp, .unary = elementary::exp, .quick = elementary::quick_exp},
    {.code = Opcode::expm1, .unary = elementary::expm1},
    {.code = Opcode::log, .unary = elementary::log},
    {.code = Opcode::log1p, .unary = elementary::log1p},
    {.code = Opcode::pow, .binary = elementary::pow},
    {.code = Opcode::sin, .unary = elementary::sin, .quick = elementary::quick_sin},
    {.code = Opcode::cos, .unary = elementary::cos, .quick = elementary::quick_cos},
    {.code = Opcode::tan, .unary = elementary::tan, .quick = elementary::quick_tan},
    {.code = Opcode::asin, .unary = elementary::asin},
    {.code = Opcode::acos, .unary = elementary::acos},
    {.code = Opcode::atan, .unary = elementary::atan},
    {.code = Opcode::atan2, .binary = elementary::atan2},
    {.code = Opcode::tanh, .unary = elementary::tanh},
    {.code = Opcode::erf, .unary = elementary::erf},
});

}  // namespace

bool has_polyfill(Opcode code, Scalar type) {
  return std::ranges::find(routines, code, &Routine::code) != routines.end() && !is_narrow_float(type) &&
         ir::admits(ir::info(code).domain, type);
}

Expr polyfill(Opcode code, std::span<const Expr> operands) {
  if (operands.empty() || std::ssize(operands) != ir::info(code).operand_count ||
      !has_polyfill(code, operands[0].scalar())) {
    lang::fail(ErrorKind::internal, "there is no polyfill of " + std::string(name(code)) + " for these operands");
  }
  const Routine& routine = *std::ranges::find(routines, code, &Routine::code);
  if (routine.binary != nullptr) return routine.binary(operands[0], operands[1]);
  const bool is_quick = routine.quick != nullptr && lang::Context::current().builder.function().fast_math;
  return (is_quick ? routine.quick : routine.unary)(operands[0]);
}

}  // namespace raddle::lib
