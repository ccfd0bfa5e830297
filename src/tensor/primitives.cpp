// What each primitive does to an element, where the array API asks for more than the kernel language gives.
#include <cmath>

#include "lang/notation.h"
#include "lib/random.h"
#include "raddle/lang/complex.h"
#include "raddle/lang/report.h"
#include "tensor/evaluator.h"

namespace raddle::tensor {
namespace {

using lang::Expr;
using namespace lang::notation;

Expr is_nan(const Expr& x) { return unequal(x, x); }
Expr bits_of(const Expr& x) { return lang::bit_cast(x, as_signed(x.scalar())); }
Expr widened(const Expr& x) { return is_narrow_float(x.scalar()) ? lang::cast(x, Scalar::f32) : x; }

/// NaN wins.
Expr extreme(Opcode code, const Expr& a, const Expr& b) {
  if (!is_float(a.scalar())) return operate(code, a, b);
  return where((code == Opcode::max ? a > b : a < b) | is_nan(a), a, b);
}

/// The quotient, rounded down, and the remainder, which has the divisor's sign.
std::array<Expr, 2> divide_floats(const Expr& a, const Expr& b) {
  const Expr quotient = trunc(a / b);
  // The quotient may have been rounded away from zero, but this difference is exact.
  const Expr rest = where(equal(abs(b), HUGE_VAL) & (abs(a) < HUGE_VAL), a, fma(-quotient, b, a));
  const Expr size = abs(b);
  const Expr along = where(b < 0.0, -rest, rest);
  const Expr turns = where(along < 0.0, -1.0, where(along >= size, 1.0, like(a, 0.0)));
  const Expr remainder = abs(where(equal(turns, 0.0), along, fma(-turns, size, along)));
  return {where(equal(turns, 0.0), quotient, quotient + turns), where(b < 0.0, -remainder, remainder)};
}

Expr next_after(const Expr& from, const Expr& to) {
  const Expr bits = bits_of(from);
  const Expr sign = like(bits, 1) << (bit_width(from.scalar()) - 1);
  // On the bits, since a device may take subnormal numbers for zero.
  const auto rank = [&](const Expr& word) { return where(word < 0, sign - word, word); };
  const Expr next = rank(bits) + where(rank(bits) < rank(bits_of(to)), 1, like(bits, -1));
  const Expr stepped = lang::bit_cast(where(equal(next, 0), bits & sign, rank(next)), from.scalar());
  return where(is_nan(from), from, where(is_nan(to) | equal(rank(bits), rank(bits_of(to))), to, stepped));
}

/// Exact at the powers of the base.
Expr logarithm(const Expr& x, double base) {
  const Expr y = log(x) / std::log(base);
  const double ulp = x.scalar() == Scalar::f32 ? 0x1p-23 : 0x1p-52;
  return where(abs(y - rint(y)) <= abs(rint(y)) * (2 * ulp), rint(y), y);
}

Expr wrap_index(const Expr& index, const Expr& extent) {
  const Expr wrapped = where(index < 0, index + extent, index);
  lang::check((wrapped >= 0) & (wrapped < extent), ErrorKind::index,
              std::array{lang::Piece{"index ", index}, lang::Piece{" is out of range for an axis of length ", extent}});
  return min(max(wrapped, 0), extent - 1);
}

Opcode opcode_of(Op op) {
  switch (op) {
      // clang-format off
    case Op::negative:       return Opcode::neg;
    case Op::abs:            return Opcode::abs;
    case Op::bitwise_invert: return Opcode::bit_not;
    case Op::floor:          return Opcode::floor;
    case Op::ceil:           return Opcode::ceil;
    case Op::trunc:          return Opcode::trunc;
    case Op::round:          return Opcode::rint;
    case Op::sqrt:           return Opcode::sqrt;
    case Op::rsqrt:          return Opcode::rsqrt;
    case Op::exp:            return Opcode::exp;
    case Op::expm1:          return Opcode::expm1;
    case Op::log:            return Opcode::log;
    case Op::log1p:          return Opcode::log1p;
    case Op::sin:            return Opcode::sin;
    case Op::cos:            return Opcode::cos;
    case Op::tan:            return Opcode::tan;
    case Op::asin:           return Opcode::asin;
    case Op::acos:           return Opcode::acos;
    case Op::atan:           return Opcode::atan;
    case Op::tanh:           return Opcode::tanh;
    case Op::erf:            return Opcode::erf;
    case Op::add:            return Opcode::add;
    case Op::subtract:       return Opcode::sub;
    case Op::multiply:       return Opcode::mul;
    case Op::divide:         return Opcode::div;
    case Op::pow:            return Opcode::pow;
    case Op::atan2:          return Opcode::atan2;
    case Op::bitwise_and:    return Opcode::bit_and;
    case Op::bitwise_or:     return Opcode::bit_or;
    case Op::bitwise_xor:    return Opcode::bit_xor;
    case Op::equal:          return Opcode::eq;
    case Op::not_equal:      return Opcode::ne;
    case Op::less:           return Opcode::lt;
    case Op::less_equal:     return Opcode::le;
    // clang-format on
    default:
      lang::fail(ErrorKind::internal, "a tensor's graph holds an op that is not a primitive");
  }
}

Expr compute(Op op, std::span<const Expr> operands, Type result) {
  const Expr& a = operands.front();
  const Expr& b = operands.back();
  const int width = bit_width(a.scalar());
  const auto is_short_shift = [&] { return lang::cast(b, as_unsigned(b.scalar())) < width; };
  switch (op) {
    case Op::cast:
      return a.shape().is_complex && result == Scalar::u1 ? unequal(a, 0.0) : a;
    case Op::select:
      return lang::select(a, operands[1], b);
    case Op::complex:
      return lang::make_complex(a, b);
    case Op::real:
      return lang::real_part(a);
    case Op::imag:
      return lang::imaginary_part(a);
    case Op::signbit:
      return bits_of(a) < 0;
    case Op::maximum:
      return extreme(Opcode::max, a, b);
    case Op::minimum:
      return extreme(Opcode::min, a, b);
    case Op::floor_divide:
      return is_float(a.scalar()) ? divide_floats(widened(a), widened(b))[0] : operate(Opcode::floor_div, a, b);
    case Op::remainder:
      return is_float(a.scalar()) ? divide_floats(widened(a), widened(b))[1] : operate(Opcode::floor_mod, a, b);
    case Op::bitwise_left_shift:
      return where(is_short_shift(), a << b, 0);
    case Op::bitwise_right_shift:
      return where(is_short_shift(), a >> b, (a >> (width - 1)) >> 1);
    case Op::log2:
      return logarithm(widened(a), 2);
    case Op::log10:
      return logarithm(widened(a), 10);
    case Op::nextafter:
      return next_after(a, b);
    case Op::wrap_index:
      return wrap_index(a, b);
    case Op::uniform:
      return lib::random_of({a, b, lang::integer(Scalar::u32, 0)}, result.scalar);
    case Op::normal:
      return lib::randn_of({a, b, lang::integer(Scalar::u32, 0)}, result.scalar);
    default:
      return lang::apply(opcode_of(op), operands);
  }
}

}  // namespace

Expr apply_to_elements(Op op, std::span<const Expr> operands, Type result) {
  return lang::coerce(compute(op, operands, result), result.value_type());
}

}  // namespace raddle::tensor
