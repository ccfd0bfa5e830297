// The types of a tensor's elements, and the host's numbers that mix with them.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <vector>

#include "raddle/core/types.h"

namespace raddle::tensor {

/// A shape, or a number for each axis of one.
using Sizes = std::vector<std::int64_t>;

struct Type {
  constexpr Type(Scalar scalar = Scalar::f32, bool is_complex = false) : scalar(scalar), is_complex(is_complex) {}

  [[nodiscard]] constexpr ValueType value_type() const { return {scalar, is_complex ? Shape::complex() : Shape{}}; }
  [[nodiscard]] constexpr int bytes() const { return byte_size(scalar) * (is_complex ? 2 : 1); }
  bool operator==(const Type&) const = default;

  Scalar scalar;  ///< Of each part, if it is complex.
  bool is_complex;
};

inline constexpr Type complex64{Scalar::f32, true};
inline constexpr Type complex128{Scalar::f64, true};

template <class T>
concept ComplexNumber = requires(T z, T::value_type part) { part = z.imag(); };

/// For an arithmetic type or a `std::complex`, with at most 64 bits in each part.
template <class T>
  requires(sizeof(T) <= (ComplexNumber<T> ? 2 : 1) * sizeof(double))
constexpr Type type_of() {
  if constexpr (ComplexNumber<T>) {
    return {type_of<typename T::value_type>().scalar, true};
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == sizeof(float) ? Scalar::f32 : Scalar::f64;
  } else {
    return std::same_as<T, bool> ? Scalar::u1 : integer_type(8 * sizeof(T), std::signed_integral<T>);
  }
}

/// A number with a kind but no width: it takes that of the tensor beside it.
struct Number {
  enum class Kind : std::uint8_t { boolean, integer, real, complex };

  Number(Kind kind, long double real, double imaginary = 0) : kind(kind), real(real), imaginary(imaginary) {}
  template <std::integral T>
  Number(T value) : Number(std::same_as<T, bool> ? Kind::boolean : Kind::integer, value) {}
  Number(std::floating_point auto value) : Number(Kind::real, value) {}
  Number(ComplexNumber auto value) : Number(Kind::complex, value.real(), value.imag()) {}

  Kind kind;
  long double real;  ///< Wide enough for any 64-bit integer.
  double imaginary;
};

/// The array API's rules. Where it has none, a float beats an integer and keeps its width. Throws for u64 with a signed
/// integer.
Type result_type(Type a, Type b);
/// The type, unless the number is of a higher kind: then i64, or the default float, or the matching complex type.
Type result_type(Type type, Number::Kind number, Scalar default_float);

/// "f32" or "complex64".
std::string to_string(Type type);
/// "(2, 3)".
std::string to_string(const Sizes& shape);

}  // namespace raddle::tensor
