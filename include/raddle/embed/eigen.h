// Eigenvectors and linear systems. raddle/lib/eigen.h says what each means.
#pragma once

#include "raddle/embed/forward.h"
#include "raddle/lib/eigen.h"

namespace raddle {

template <class Values, class Vectors>
struct Eigensystem {
  Value<Values> values;
  Value<Vectors> vectors;
};

template <embed::KernelValue X, class T = embed::HostScalar<embed::as_real(embed::type_of<X>).scalar>,
          int size = embed::type_of<X>.shape.rows>
Eigensystem<vec<T, size>, mat<T, size>> sym_eig(const X& matrix, const embed::Where& where = embed::Where::current()) {
  const auto [values, vectors] = lib::sym_eig(embed::Argument(matrix, where).use());
  return {Value<vec<T, size>>(values), Value<mat<T, size>>(vectors)};
}

template <embed::KernelValue X, class T = embed::HostScalar<embed::as_real(embed::type_of<X>).scalar>>
Eigensystem<mat<T, 2>, mat<T, 4, 2>> eig(const X& matrix, const embed::Where& where = embed::Where::current()) {
  const auto [values, vectors] = lib::eig(embed::Argument(matrix, where).use());
  return {Value<mat<T, 2>>(values), Value<mat<T, 4, 2>>(vectors)};
}

RADDLE_FORWARD_2(solve, lib::solve, embed::reshaped(embed::as_real(embed::common({a, b})), b.shape))

}  // namespace raddle
