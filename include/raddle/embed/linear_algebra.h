// Functions of whole vectors and matrices. raddle/lib/linear_algebra.h and geometry.h say what each means.
#pragma once

#include "raddle/embed/forward.h"
#include "raddle/lib/geometry.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle {
namespace embed {

template <Opcode code>
lang::Expr fold(const lang::Expr& a) {
  return lang::reduce(code, code == Opcode::bit_and || code == Opcode::bit_or ? lang::cast(a, Scalar::u1) : a);
}

constexpr ValueType real_scalar(std::initializer_list<ValueType> operands) {
  return reshaped(as_real(common(operands)));
}
constexpr ValueType transform(std::initializer_list<ValueType> operands) {
  return reshaped(real_scalar(operands), Shape::matrix(4, 4));
}

}  // namespace embed

RADDLE_FORWARD_1(sum, embed::fold<Opcode::add>, embed::reshaped(embed::as_number(a)))
RADDLE_FORWARD_1(min, embed::fold<Opcode::min>, embed::reshaped(a))
RADDLE_FORWARD_1(max, embed::fold<Opcode::max>, embed::reshaped(a))
RADDLE_FORWARD_1(all, embed::fold<Opcode::bit_and>, ValueType{Scalar::u1})
RADDLE_FORWARD_1(any, embed::fold<Opcode::bit_or>, ValueType{Scalar::u1})

RADDLE_FORWARD_1(transpose, lang::transpose,
                 (a.shape.rank < 2 ? a : embed::reshaped(a, Shape::matrix(a.shape.columns, a.shape.rows))))
/// The matrix product; `*` works per component.
RADDLE_FORWARD_2(matmul, lang::matmul, embed::product_of(a, b))
RADDLE_FORWARD_2(dot, lib::dot, embed::product_of(a, b))
RADDLE_FORWARD_2(cross, lib::cross,
                 embed::reshaped(embed::as_number(embed::common({a, b})), a.shape.rows == 2 ? Shape{} : a.shape))
RADDLE_FORWARD_2(outer_product, lib::outer_product,
                 embed::reshaped(embed::as_number(embed::common({a, b})), Shape::matrix(a.shape.rows, b.shape.rows)))

RADDLE_FORWARD_1(norm_sqr, lib::norm_sqr, embed::reshaped(embed::as_number(a)))
RADDLE_FORWARD_1(norm, lib::norm, embed::real_scalar({a}))
RADDLE_FORWARD_2(norm, lib::norm, embed::real_scalar({a, b}))
RADDLE_FORWARD_1(norm_inv, lib::norm_inv, embed::real_scalar({a}))
RADDLE_FORWARD_2(norm_inv, lib::norm_inv, embed::real_scalar({a, b}))
RADDLE_FORWARD_1(normalized, lib::normalized, embed::as_real(a))
RADDLE_FORWARD_2(normalized, lib::normalized, embed::common({embed::as_real(a), b}))

RADDLE_FORWARD_1(trace, lib::trace, embed::reshaped(embed::as_number(a)))
RADDLE_FORWARD_1(determinant, lib::determinant, embed::reshaped(embed::as_number(a)))
RADDLE_FORWARD_1(inverse, lib::inverse, embed::as_real(a))

template <class T>
struct Svd {
  Value<T> u;
  Value<T> sigma;
  Value<T> v;
};

template <embed::KernelValue X, class T = embed::HostLike<X, embed::as_real(embed::type_of<X>).scalar>>
Svd<T> svd(const X& matrix, const embed::Where& where = embed::Where::current()) {
  const auto [u, sigma, v] = lib::svd(embed::Argument(matrix, where).use());
  return {Value<T>(u), Value<T>(sigma), Value<T>(v)};
}

template <class T>
struct Polar {
  Value<T> rotation;
  Value<T> stretch;
};

template <embed::KernelValue X, class T = embed::HostLike<X, embed::as_real(embed::type_of<X>).scalar>>
Polar<T> polar_decompose(const X& matrix, const embed::Where& where = embed::Where::current()) {
  const auto [rotation, stretch] = lib::polar_decompose(embed::Argument(matrix, where).use());
  return {Value<T>(rotation), Value<T>(stretch)};
}

RADDLE_FORWARD_2(distance, lib::distance, embed::real_scalar({a, b}))
RADDLE_FORWARD_2(reflect, lib::reflect, embed::as_real(embed::common({a, b})))
RADDLE_FORWARD_3(refract, lib::refract, embed::common({embed::as_real(embed::common({a, b})), c}))
RADDLE_FORWARD_1(vdir, lib::vdir, embed::reshaped(embed::as_real(a), Shape::vector(2)))
RADDLE_FORWARD_1(rotation2d, lib::rotation2d, embed::reshaped(embed::as_real(a), Shape::matrix(2, 2)))
RADDLE_FORWARD_2(rot_by_axis, lib::rot_by_axis, embed::transform({a, b}))
RADDLE_FORWARD_3(translate, lib::translate, embed::transform({a, b, c}))
RADDLE_FORWARD_3(scale, lib::scale, embed::transform({a, b, c}))
RADDLE_FORWARD_3(rot_yaw_pitch_roll, lib::rot_yaw_pitch_roll, embed::transform({a, b, c}))
RADDLE_FORWARD_3(rotation3d, lib::rotation3d, embed::transform({a, b, c}))

}  // namespace raddle
