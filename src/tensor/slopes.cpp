// The derivatives of the element-wise primitives.
#include <numbers>

#include "tensor/trail.h"

namespace raddle::tensor {
namespace {

/// Where the seed is zero, as on the side of a `where` that is not chosen, even an infinite or NaN slope gives nothing.
Tensor times(const Tensor& seed, const Tensor& slope) {
  const Tensor share = seed * conjugated(slope);
  return where((seed == 0) & (share != share), 0, share);  // NOLINT(misc-redundant-expression)
}

/// Of `y`, a smooth function of `x`.
Tensor unary_slope(Op op, const Tensor& x, const Tensor& y) {
  switch (op) {
      // clang-format off
    case Op::sqrt:  return 0.5 / y;
    case Op::rsqrt: return square(y) * y * -0.5;
    case Op::exp:   return y;
    case Op::expm1: return exp(x);
    case Op::log:   return 1 / x;
    case Op::log1p: return 1 / (x + 1);
    case Op::log2:  return std::numbers::log2e / x;
    case Op::log10: return std::numbers::log10e / x;
    case Op::sin:   return cos(x);
    case Op::cos:   return -sin(x);
    case Op::tan:   return square(y) + 1;
    case Op::asin:  return rsqrt((1 - x) * (1 + x));
    case Op::acos:  return -rsqrt((1 - x) * (1 + x));
    case Op::atan:  return 1 / (square(x) + 1);
    case Op::tanh:  return 1 - square(y);
    case Op::erf:   return exp(-square(x)) * (2 * std::numbers::inv_sqrtpi);
    default:        reject("an element-wise function of tensors lacks its derivative", ErrorKind::internal);
      // clang-format on
  }
}

/// The power is constant in `a` where `b` is 0, and in `b` where `a` is.
Tensor slope_of_power(const Tensor& a, const Tensor& b, const Tensor& power, bool by_base) {
  return by_base ? where((a == 0) & (b == 0), 0, b * pow(a, b - 1)) : where(a == 0, 0, power * log(a));
}

Tensor if_chosen(const Tensor& chooses_first, bool is_first, const Tensor& seed) {
  return is_first ? where(chooses_first, seed, 0) : where(chooses_first, 0, seed);
}

}  // namespace

Gradient pull_back_map(Op op, const Tensors& operands, const Tensor& result, int operand, const Tensor& seed) {
  const Tensor& a = operands.front();
  const Tensor& b = operands.back();
  const bool is_first = operand == 0;
  const bool is_complex = a.type().is_complex;
  switch (op) {
      // clang-format off
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round:
    case Op::floor_divide: return std::nullopt;
    case Op::cast:         return astype(seed.type().is_complex && !is_complex ? real(seed) : seed, a.type());
    case Op::real:         return astype(seed, a.type());
    case Op::imag:         return is_complex ? Gradient(make_complex(0, seed)) : std::nullopt;
    case Op::complex:      return is_first ? real(seed) : imag(seed);
    case Op::nextafter:    return is_first ? Gradient(seed) : std::nullopt;
    case Op::negative:     return -seed;
    case Op::add:          return seed;
    case Op::subtract:     return is_first ? seed : -seed;
    case Op::select:       return if_chosen(a, operand == 1, seed);
    case Op::maximum:      return if_chosen((a >= b) | isnan(a), is_first, seed);
    case Op::minimum:      return if_chosen((a <= b) | isnan(a), is_first, seed);
    case Op::abs:          return times(seed, conjugated(sign(a)));
    case Op::multiply:     return times(seed, is_first ? b : a);
    case Op::divide:       return times(seed, (is_first ? 1 / b : -result / b));
    case Op::remainder:    return is_first ? seed : times(seed, -floor_divide(a, b));
    case Op::pow:          return times(seed, slope_of_power(a, b, result, is_first));
    case Op::atan2:        return times(seed, (is_first ? b : -a) / hypot(a, b) / hypot(a, b));
    default:               return times(seed, unary_slope(op, a, result));
      // clang-format on
  }
}

}  // namespace raddle::tensor
