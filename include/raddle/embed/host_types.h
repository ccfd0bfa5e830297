// The C++ types that a kernel's values and a field's cells can have.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "raddle/core/types.h"

namespace raddle {

/// A 16-bit float on the host, where it is only stored.
template <Scalar type>
struct NarrowFloat {
  std::uint16_t bits = 0;

  NarrowFloat() = default;
  explicit NarrowFloat(double value) : bits(static_cast<std::uint16_t>(bits_from_double(type, value))) {}
  explicit operator float() const { return static_cast<float>(bits_to_double(type, bits)); }
  bool operator==(const NarrowFloat& other) const { return static_cast<float>(*this) == static_cast<float>(other); }
};
using half = NarrowFloat<Scalar::f16>;
using bfloat16 = NarrowFloat<Scalar::bf16>;

/// Packed, with no padding.
template <class T, int size>
struct vec {
  std::array<T, size> components{};

  constexpr T& operator[](int index) { return components[index]; }
  constexpr const T& operator[](int index) const { return components[index]; }
  bool operator==(const vec&) const = default;
};

/// Packed and row-major.
template <class T, int rows, int columns = rows>
struct mat {
  std::array<T, std::size_t{rows} * columns> components{};

  constexpr T& operator()(int row, int column) { return components[(row * columns) + column]; }
  constexpr const T& operator()(int row, int column) const { return components[(row * columns) + column]; }
  bool operator==(const mat&) const = default;

  static constexpr mat identity() {
    mat result;
    for (int k = 0; k < rows && k < columns; ++k) result(k, k) = T(1);
    return result;
  }
};

using complex64 = std::complex<float>;
using complex128 = std::complex<double>;

using vec2 = vec<float, 2>;
using vec3 = vec<float, 3>;
using vec4 = vec<float, 4>;
using dvec2 = vec<double, 2>;
using dvec3 = vec<double, 3>;
using dvec4 = vec<double, 4>;
using ivec2 = vec<int, 2>;
using ivec3 = vec<int, 3>;
using ivec4 = vec<int, 4>;
using mat2 = mat<float, 2>;
using mat3 = mat<float, 3>;
using mat4 = mat<float, 4>;
using dmat2 = mat<double, 2>;
using dmat3 = mat<double, 3>;
using dmat4 = mat<double, 4>;

namespace embed {

/// `type` describes a host type, or what a kernel value holds.
template <class T>
struct Describe {};
template <class T>
  requires std::is_integral_v<T> && (sizeof(T) <= sizeof(Bits))
struct Describe<T> {
  static constexpr ValueType type{std::is_same_v<T, bool> ? Scalar::u1
                                                          : integer_type(8 * sizeof(T), std::is_signed_v<T>)};
};
template <class T>
  requires std::is_same_v<T, float> || std::is_same_v<T, double>
struct Describe<T> {
  static constexpr ValueType type{sizeof(T) == 4 ? Scalar::f32 : Scalar::f64};
};
template <Scalar scalar>
struct Describe<NarrowFloat<scalar>> {
  static constexpr ValueType type{scalar};
};
template <class T>
  requires std::is_same_v<T, float> || std::is_same_v<T, double>
struct Describe<std::complex<T>> {
  static constexpr ValueType type{Describe<T>::type.scalar, Shape::complex()};
};
template <class T, int size>
struct Describe<vec<T, size>> {
  static_assert(Describe<T>::type.shape.rank == 0, "the components of a vector are real scalars");
  static constexpr ValueType type{Describe<T>::type.scalar, Shape::vector(size)};
};
template <class T, int rows, int columns>
struct Describe<mat<T, rows, columns>> {
  static_assert(Describe<T>::type.shape.rank == 0, "the components of a matrix are real scalars");
  static constexpr ValueType type{Describe<T>::type.scalar, Shape::matrix(rows, columns)};
};

template <class T>
inline constexpr ValueType type_of = Describe<T>::type;

template <int index, class First, class... Rest>
struct Nth : Nth<index - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> : std::type_identity<First> {};

template <Scalar scalar>
using HostScalar = Nth<static_cast<int>(scalar), bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                       std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, half, bfloat16, float, double>::type;

template <Scalar scalar, int rank, int rows, int columns, bool is_complex = false>
using HostType = Nth<is_complex ? 3 : rank, HostScalar<scalar>, vec<HostScalar<scalar>, rows>,
                     mat<HostScalar<scalar>, rows, columns>, std::complex<HostScalar<scalar>>>::type;

/// The host type in the shape of `X`; by default, that of `X` itself.
template <class X, Scalar scalar = type_of<X>.scalar>
using HostLike = HostType<scalar, type_of<X>.shape.rank, type_of<X>.shape.rows, type_of<X>.shape.columns,
                          type_of<X>.shape.is_complex>;

}  // namespace embed
}  // namespace raddle
