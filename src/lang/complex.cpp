// Complex arithmetic, as ops on the two parts. It has no branches, and nothing overflows on the way to a result that
// fits. Branch cuts lie on the negative real axis, and the sign of a zero picks the side.
#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "lang/complex_ops.h"
#include "lang/context.h"
#include "lang/known.h"
#include "lang/notation.h"

namespace raddle::lang {
namespace {

using namespace notation;

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Parts {
  Expr x;
  Expr y;
};

Expr join(const Parts& z) { return make_complex(z.x, z.y); }

void require_number(const Expr& a) {
  if (is_complex(a) || a.shape().rank == 0) return;
  fail(ErrorKind::type, fmt::format("a complex number mixes only with scalars, not with {}", to_string(a.type())));
}

Scalar part_type(std::span<const Expr> operands) {
  Scalar type = Scalar::f32;
  for (const Expr& operand : operands) {
    require_number(operand);
    type = promote(type, operand.scalar());
  }
  return type;
}

Parts split(const Expr& z, Scalar type) { return {cast(real_part(z), type), cast(imaginary_part(z), type)}; }

/// The careful forms below have kinks where the function has none, so derivatives come from the textbook's.
Parts derived_from(const Parts& careful, const Parts& textbook) {
  return {derive_as(careful.x, textbook.x), derive_as(careful.y, textbook.y)};
}

Expr is_zero(const Parts& z) { return equal(z.x, 0.0) & equal(z.y, 0.0); }
Expr has_sign_bit(const Expr& x) { return bit_cast(x, as_signed(x.scalar())) < 0; }
double by_width(const Expr& model, double single, double twice) {
  return model.scalar() == Scalar::f32 ? single : twice;
}

/// `a * b`, except that a zero `a` survives an infinite `b`.
Expr times(const Expr& a, const Expr& b) { return where(equal(a, 0.0) & equal(b, infinity), a, a * b); }

/// A number times an even power of two, after which its squares neither overflow nor vanish.
struct Scaled {
  explicit Scaled(const Parts& z)
      : size(max(abs(z.x), abs(z.y))),
        step(by_width(size, 0x1p90, 0x1p720)),
        x(z.x * by_size(1 / step, 1, step)),
        y(z.y * by_size(1 / step, 1, step)),
        square(where(equal(size, infinity), infinity, fma(x, x, y * y))) {}

  [[nodiscard]] Expr by_size(double if_huge, double if_ordinary, double if_tiny) const {
    const double limit = by_width(size, 0x1p50, 0x1p400);
    return where(size > limit, if_huge, where(size < 1 / limit, if_tiny, like(size, if_ordinary)));
  }

  Expr size;
  double step;
  Expr x, y, square;
};

Expr magnitude(const Parts& z) {
  const Scaled scaled(z);
  return sqrt(scaled.square) * scaled.by_size(scaled.step, 1, 1 / scaled.step);
}

Parts product(const Parts& a, const Parts& b) { return {(a.x * b.x) - (a.y * b.y), (a.x * b.y) + (a.y * b.x)}; }

/// Smith's method, which divides through by the larger part of the divisor.
Parts quotient(const Parts& a, const Parts& b) {
  const Expr size = max(max(abs(a.x), abs(a.y)), max(abs(b.x), abs(b.y)));
  const Expr scale = where(size > by_width(size, 0x1p124, 0x1p1020), 0.125, like(size, 1.0));
  const Expr is_steep = abs(b.x) < abs(b.y);
  const Expr larger = where(is_steep, b.y, b.x) * scale;
  const Expr smaller = where(is_steep, b.x, b.y) * scale;
  const Expr along = where(is_steep, a.y, a.x) * scale;
  const Expr across = where(is_steep, a.x, a.y) * scale;
  const Expr ratio = where(equal(smaller, 0.0), smaller, smaller / larger);
  const Expr divisor = fma(smaller, ratio, larger);
  const Expr imaginary = where(is_steep, fma(along, ratio, -across), fma(-along, ratio, across));
  const Parts careful{fma(across, ratio, along) / divisor, imaginary / divisor};
  const Expr square = fma(b.x, b.x, b.y * b.y);
  return derived_from(careful, product(a, {b.x / square, -b.y / square}));
}

Parts square_root(const Parts& z) {
  const Scaled scaled(z);
  // The larger part has no cancellation, and gives the smaller.
  const double root_step = std::sqrt(scaled.step);
  const Expr root = sqrt((sqrt(scaled.square) + abs(scaled.x)) * 0.5);
  const Expr larger = root * scaled.by_size(root_step, 1, 1 / root_step);
  const Expr smaller = where(equal(z.y, 0.0) | equal(abs(z.y), infinity), z.y, z.y / (larger * 2.0));
  const Expr is_left = z.x < 0.0;
  const Parts careful{where(is_left, abs(smaller), larger),
                      where(is_left, where(has_sign_bit(z.y), -larger, larger), smaller)};
  const Expr length = sqrt(magnitude(z));
  const Expr angle = operate(Opcode::atan2, z.y, z.x) * 0.5;
  return derived_from(careful, {length * cos(angle), length * sin(angle)});
}

Parts exponential(const Parts& z) {
  // In two factors where one would overflow, since the cosine or sine may bring it back.
  const Expr is_large = z.x > 64.0;
  const Expr first = exp(where(is_large, z.x * 0.5, z.x));
  const Expr second = where(is_large, first, 1.0);
  return {cos(z.y) * first * second, times(times(sin(z.y), first), second)};
}

Parts logarithm(const Parts& z) {
  const Scaled scaled(z);
  const double log_step = std::log(scaled.step);
  const Expr far = fma(log(scaled.square), 0.5, scaled.by_size(log_step, 0, -log_step));
  // Near the unit circle, rounding the square would lose all that matters.
  const Expr least = min(abs(z.x), abs(z.y));
  const Expr near = operate(Opcode::log1p, fma(least, least, fma(scaled.size, scaled.size, -1.0))) * 0.5;
  const Expr is_near = (scaled.size > 0.5) & (scaled.size < 2.0) & equal(scaled.square, scaled.square);
  return {derive_as(where(is_near, near, far), far), operate(Opcode::atan2, z.y, z.x)};
}

/// `(a cosh y, b sinh y)`.
Parts hyperbolic(const Expr& a, const Expr& b, const Expr& y) {
  const Expr is_large = abs(y) > 64.0;
  const Expr rise = operate(Opcode::expm1, where(is_large, abs(y) * 0.5, abs(y)));
  const Expr fall = 1.0 / (rise + 1.0);
  const Expr cosh = (rise + 1.0 + fall) * 0.5;
  const Expr sinh = where(is_large, cosh, fma(rise, fall, rise) * 0.5);
  const Expr rest = where(is_large, rise, 1.0);
  const Parts careful{times(times(a, cosh), rest), times(times(where(has_sign_bit(y), -b, b), sinh), rest)};
  const Expr up = exp(y) * 0.5;
  const Expr down = exp(-y) * 0.5;
  return derived_from(careful, {a * (up + down), b * (up - down)});
}

Parts integer_power(const Parts& base, std::int64_t exponent) {
  const Parts one{like(base.x, 1.0), like(base.x, 0.0)};
  if (exponent < 0) return integer_power(quotient(one, base), -exponent);
  if (exponent < 2) return exponent == 0 ? one : base;
  const Parts even = integer_power(product(base, base), exponent / 2);
  return exponent % 2 == 0 ? even : product(even, base);
}

Parts power(const Parts& base, const Expr& exponent) {
  const Scalar type = base.x.scalar();
  const Parts w = split(exponent, type);
  if (const std::optional<Bits> bits = known(w.x); bits && !is_complex(exponent)) {
    const double whole = bits_to_double(type, *bits);
    if (whole == std::trunc(whole) && std::abs(whole) <= 64) {
      return integer_power(base, static_cast<std::int64_t>(whole));
    }
  }
  const Parts general = exponential(product(w, logarithm(base)));
  const Expr is_one = is_zero(w);
  const Expr is_exact = is_one | (is_zero(base) & (w.x > 0.0));
  const Parts careful{where(is_exact, cast(is_one, type), general.x), where(is_exact, 0.0, general.y)};
  return derived_from(careful, {where(is_zero(base), 0.0, general.x), where(is_zero(base), 0.0, general.y)});
}

}  // namespace

Expr make_complex(const Expr& real, const Expr& imaginary) {
  for (const Expr& part : {real, imaginary}) {
    if (part.shape().rank == 0) continue;
    fail(ErrorKind::type, fmt::format("a part of a complex number is a real scalar, not {}", to_string(part.type())));
  }
  Scalar type = promote(real.scalar(), imaginary.scalar());
  type = promote(is_float(type) ? type : default_float(), Scalar::f32);
  return {{type, Shape::complex()}, {Context::unwrap(cast(real, type)), Context::unwrap(cast(imaginary, type))}};
}

Expr real_part(const Expr& z) {
  require_number(z);
  return component(z, 0);
}

Expr imaginary_part(const Expr& z) {
  require_number(z);
  return is_complex(z) ? component(z, 1) : like(z, 0);
}

Expr conjugate(const Expr& z) { return is_complex(z) ? make_complex(real_part(z), -imaginary_part(z)) : real_part(z); }

Expr phase(const Expr& z) { return operate(Opcode::atan2, imaginary_part(z), real_part(z)); }

Expr apply_to_complex(Opcode code, std::span<const Expr> operands) {
  const Scalar type = part_type(operands);
  const Parts a = split(operands.front(), type);
  const Parts b = split(operands.back(), type);
  // A real operand has no imaginary 0 to multiply an infinity by.
  const bool a_is_real = !is_complex(operands.front());
  const bool b_is_real = !is_complex(operands.back());
  switch (code) {
    case Opcode::neg:
      return join({-a.x, -a.y});
    case Opcode::add:
      return join({a.x + b.x, a_is_real ? b.y : b_is_real ? a.y : a.y + b.y});
    case Opcode::sub:
      return join({a.x - b.x, a.y - b.y});
    case Opcode::mul:
      return join(a_is_real ? Parts{a.x * b.x, a.x * b.y} : b_is_real ? Parts{a.x * b.x, a.y * b.x} : product(a, b));
    case Opcode::div:
      return join(b_is_real ? Parts{a.x / b.x, a.y / b.x} : quotient(a, b));
    case Opcode::pow:
      return join(power(a, operands.back()));
    case Opcode::eq:
      return equal(a.x, b.x) & equal(a.y, b.y);
    case Opcode::ne:
      return unequal(a.x, b.x) | unequal(a.y, b.y);
    case Opcode::abs:
      return magnitude(a);
    case Opcode::sqrt:
      return join(square_root(a));
    case Opcode::exp:
      return join(exponential(a));
    case Opcode::log:
      return join(logarithm(a));
    case Opcode::sin:
      return join(hyperbolic(sin(a.x), cos(a.x), a.y));
    case Opcode::cos:
      return join(hyperbolic(cos(a.x), -sin(a.x), a.y));
    case Opcode::lt:
    case Opcode::le:
    case Opcode::min:
    case Opcode::max:
      fail(ErrorKind::type, "complex numbers have no order; compare their parts or their `abs`");
    default:
      fail(ErrorKind::type, fmt::format("`{}` does not take complex numbers", name(code)));
  }
}

Expr select_complex(const Expr& condition, const Expr& a, const Expr& b) {
  require_number(condition);
  const Scalar type = part_type(std::array{a, b});
  const Parts first = split(a, type);
  const Parts second = split(b, type);
  return make_complex(select(condition, first.x, second.x), select(condition, first.y, second.y));
}

void require_real(const Expr& a, std::string_view operation) {
  if (is_complex(a)) fail(ErrorKind::type, fmt::format("{} does not take complex numbers", operation));
}

}  // namespace raddle::lang
