#include "raddle/tensor/types.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "raddle/core/error.h"
#include "tensor/node.h"

namespace raddle::tensor {

Type result_type(Type a, Type b) {
  if (a == b) return a;
  const bool is_complex = a.is_complex || b.is_complex;
  if (!is_integer(a.scalar) || !is_integer(b.scalar) || is_signed_integer(a.scalar) == is_signed_integer(b.scalar)) {
    return {promote(a.scalar, b.scalar), is_complex};
  }
  if (a == Scalar::u64 || b == Scalar::u64) {
    throw Error(ErrorKind::type,
                fmt::format("no type holds both {} and {}; convert one with astype", to_string(a), to_string(b)));
  }
  const auto signed_width = [](Type type) { return bit_width(type.scalar) * (is_signed_integer(type.scalar) ? 1 : 2); };
  return integer_type(std::max(signed_width(a), signed_width(b)), true);
}

Type result_type(Type type, Number::Kind number, Scalar default_float) {
  if (number == Number::Kind::boolean) return type;
  if (number == Number::Kind::integer) return type == Scalar::u1 ? Scalar::i64 : type;
  if (!is_float(type.scalar)) type = default_float;
  return number == Number::Kind::real ? type : Type(promote(type.scalar, Scalar::f32), true);
}

Element element_of(const Number& number, Type type) {
  const Scalar scalar = type.scalar;
  if (scalar == Scalar::u1) return {number.real != 0 || number.imaginary != 0 ? 1U : 0U};
  if (number.kind == Number::Kind::complex && !type.is_complex) {
    throw Error(ErrorKind::type, fmt::format("a complex number cannot be stored as {}", to_string(type)));
  }
  if (is_float(scalar)) {
    return {bits_from_double(scalar, static_cast<double>(number.real)), bits_from_double(scalar, number.imaginary)};
  }
  const long double whole = std::trunc(number.real);
  const long double end = std::ldexp(1.0L, bit_width(scalar) - (is_signed_integer(scalar) ? 1 : 0));
  if (std::isnan(whole) || whole >= end || whole < (is_signed_integer(scalar) ? -end : 0)) {
    throw Error(ErrorKind::argument, fmt::format("{:.0f} does not fit in {}", whole, to_string(type)));
  }
  return {whole < 0 ? static_cast<Bits>(static_cast<std::int64_t>(whole)) : static_cast<Bits>(whole)};
}

std::string to_string(Type type) {
  if (type.is_complex) return fmt::format("complex{}", 8 * type.bytes());
  return type == Scalar::u1 ? "bool" : std::string(name(type.scalar));
}

std::string to_string(const Sizes& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace raddle::tensor
