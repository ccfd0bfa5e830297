// Element-wise functions in terms of the primitives, from which they get their derivatives too.
#include <cmath>
#include <numbers>

#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

using std::numbers::ln2;

/// Past this, 1 is nothing beside a number's square.
constexpr double huge = 1e8;

/// An odd function, from its values where x is not negative. Unlike `abs`, this keeps the slope at 0.
Tensor odd(const Tensor& x, Tensor (*function)(const Tensor&)) {
  const Tensor is_negative = signbit(x);
  const Tensor y = function(where(is_negative, -x, x));
  return where(is_negative, -y, y);
}

/// In two factors, since the whole may overflow where the half does not.
Tensor half_exp(const Tensor& x) {
  const Tensor root = exp(x * 0.5);
  return root * 0.5 * root;
}

Tensor positive_sinh(const Tensor& x) {
  const Tensor rise = expm1(minimum(x, 32));
  return where(x > 32, half_exp(x), (rise + (rise / (rise + 1))) * 0.5);
}

Tensor positive_asinh(const Tensor& x) {
  const Tensor small = minimum(x, huge);
  return where(x > huge, log(maximum(x, huge)) + ln2, log1p(small + (square(small) / (sqrt(square(small) + 1) + 1))));
}

Tensor real_acosh(const Tensor& x) {
  const Tensor excess = minimum(x, huge) - 1;
  return where(x > huge, log(x) + ln2, log1p(excess + (sqrt(excess) * sqrt(excess + 2))));
}

Tensor times_i(const Tensor& z) { return make_complex(-imag(z), real(z)); }
Tensor over_i(const Tensor& z) { return make_complex(imag(z), -real(z)); }

/// Kahan's forms ("Branch cuts for complex elementary functions"), in which the sign of a zero picks the side.
Tensor inverse_trigonometric(Op op, const Tensor& z) {
  const Tensor below = sqrt(op == Op::acosh ? make_complex(real(z) - 1, imag(z)) : make_complex(1 - real(z), -imag(z)));
  const Tensor above = sqrt(make_complex(real(z) + 1, imag(z)));
  const Tensor cross = conj(below) * above;
  if (op == Op::asin) return make_complex(atan2(real(z), real(below * above)), asinh(imag(cross)));
  if (op == Op::acos) return make_complex(atan2(real(below), real(above)) * 2, asinh(-imag(cross)));
  return make_complex(asinh(real(cross)), atan2(imag(below), real(above)) * 2);
}

Tensor complex_tanh(const Tensor& z) {
  const Tensor a = tanh(real(z));
  const Tensor b = tan(imag(z));
  const Tensor divisor = square(a * b) + 1;
  return make_complex(a * (square(b) + 1) / divisor, b / square(cosh(real(z))) / divisor);
}

Tensor complex_log1p(const Tensor& z) {
  const Tensor x = real(z);
  const Tensor y = imag(z);
  const Tensor far = log(make_complex(x + 1, y));
  return make_complex(where(abs(z) < 0.5, log1p((x * (x + 2)) + square(y)) * 0.5, real(far)), imag(far));
}

Tensor complex_expm1(const Tensor& z) {
  const Tensor y = imag(z);
  return make_complex((expm1(real(z)) * cos(y)) - (square(sin(y * 0.5)) * 2), imag(exp(z)));
}

std::optional<Tensor> compose_complex(Op op, const Tensor& z) {
  switch (op) {
      // clang-format off
    case Op::conj:     return make_complex(real(z), -imag(z));
    case Op::round:    return make_complex(round(real(z)), round(imag(z)));
    case Op::sign:     return where(z == 0, z, make_complex(real(z) / abs(z), imag(z) / abs(z)));
    case Op::isinf:    return isinf(real(z)) | isinf(imag(z));
    case Op::isfinite: return isfinite(real(z)) & isfinite(imag(z));
    case Op::rsqrt:    return 1 / sqrt(z);
    case Op::expm1:    return complex_expm1(z);
    case Op::log1p:    return complex_log1p(z);
    case Op::log2:     return make_complex(real(log(z)) / ln2, imag(log(z)) / ln2);
    case Op::log10:    return make_complex(real(log(z)) / std::numbers::ln10, imag(log(z)) / std::numbers::ln10);
    case Op::sinh:     return over_i(sin(times_i(z)));
    case Op::cosh:     return cos(times_i(z));
    case Op::tanh:     return complex_tanh(z);
    case Op::tan:      return over_i(tanh(times_i(z)));
    case Op::asinh:    return over_i(asin(times_i(z)));
    case Op::atan:     return over_i(atanh(times_i(z)));
    case Op::asin:
    case Op::acos:
    case Op::acosh:    return inverse_trigonometric(op, z);
    default:           return std::nullopt;
      // clang-format on
  }
}

std::optional<Tensor> compose_integer(Op op, const Tensor& x) {
  switch (op) {
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round:
      return copy(x);
    case Op::isnan:
    case Op::isinf:
    case Op::isfinite:
      return full(x.device(), x.shape(), op == Op::isfinite);
    case Op::sign:
      return clip(x, -1, 1);
    default:
      return std::nullopt;
  }
}

std::optional<Tensor> compose_exact(Op op, const Tensor& a, const Tensor& b) {
  switch (op) {
      // clang-format off
    case Op::positive:
    case Op::conj:          return copy(a);
    case Op::square:        return a * a;
    case Op::reciprocal:    return 1 / a;
    case Op::sign:          return where(a > 0, 1, where(a < 0, -1, trunc(a)));  // With no slope at 0.
    case Op::isnan:         return a != b;
    case Op::isinf:         return abs(a) == HUGE_VAL;
    case Op::isfinite:      return abs(a) < HUGE_VAL;
    case Op::greater:       return less(b, a);
    case Op::greater_equal: return less_equal(b, a);
    case Op::logical_not:   return ~a;
    case Op::logical_and:   return a & b;
    case Op::logical_or:    return a | b;
    case Op::logical_xor:   return a ^ b;
    case Op::copysign:      return where(signbit(a) ^ signbit(b), -a, a);
    default:                return std::nullopt;
      // clang-format on
  }
}

/// These round more than once, so they get at least f32.
Tensor compose_rounded(Op op, const Tensor& a, const Tensor& b) {
  switch (op) {
      // clang-format off
    case Op::sinh:  return odd(a, positive_sinh);
    case Op::cosh:  return half_exp(a) + half_exp(-a);
    case Op::asinh: return odd(a, positive_asinh);
    case Op::acosh: return real_acosh(a);
    case Op::atanh: return (log1p(a) - log1p(-a)) * 0.5;
    case Op::hypot: return abs(make_complex(a, b));
    default:        return where(a == b, ((a * 0.5) + (b * 0.5)) + ln2, maximum(a, b) + log1p(exp(-abs(a - b))));
      // clang-format on
  }
}

}  // namespace

std::optional<Tensor> compose(Op op, const Tensor& a, const Tensor& b) {
  const Type type = a.type();
  if (type.is_complex || !is_float(type.scalar)) {
    if (auto special = type.is_complex ? compose_complex(op, a) : compose_integer(op, a)) return special;
  }
  if (cost_of(op) > 0) return std::nullopt;
  if (auto exact = compose_exact(op, a, b)) return exact;
  return astype(compose_rounded(op, astype(a, widened(type)), astype(b, widened(type))), type);
}

}  // namespace raddle::tensor
