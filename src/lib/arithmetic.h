// What the library's routines share.
#pragma once

#include "lang/notation.h"

namespace raddle::lib {

using lang::Expr;
using namespace lang::notation;

/// Floats as they are, and anything else as the default float.
inline Expr as_real(const Expr& a) { return is_float(a.scalar()) ? a : lang::cast(a, lang::default_float()); }

inline Expr make_vector(std::initializer_list<Expr> parts) {
  return lang::compose(Shape::vector(static_cast<int>(parts.size())), std::span(parts.begin(), parts.size()));
}
/// From scalars or rows.
inline Expr make_square(int size, std::initializer_list<Expr> parts) {
  return lang::compose(Shape::matrix(size, size), std::span(parts.begin(), parts.size()));
}
inline Expr entry(const Expr& matrix, int row, int column) {
  return lang::component(matrix, (row * matrix.shape().columns) + column);
}

/// Throws a type error, "`function` needs `what`, but got...", unless the condition holds.
inline void require(bool holds, std::string_view function, std::string_view what, const Expr& got) {
  if (holds) return;
  lang::fail(ErrorKind::type,
             std::string(function) + " needs " + std::string(what) + ", but got " + to_string(got.type()));
}

}  // namespace raddle::lib
