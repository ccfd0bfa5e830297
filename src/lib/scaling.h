// Preparing a small matrix to be decomposed.
#pragma once

#include "lib/floats.h"

namespace raddle::lib {

inline void require_2x2_or_3x3(const Expr& matrix, std::string_view function) {
  require(matrix.shape() == Shape::matrix(2, 2) || matrix.shape() == Shape::matrix(3, 3), function,
          "a 2x2 or 3x3 matrix", matrix);
}

struct Scaled {
  Expr matrix;
  Expr scale;     ///< What to multiply by to undo it.
  Scalar result;  ///< The type that the caller gets; a 16-bit float is worked on as f32.
};

/// Scales by a power of two, so that the largest entry is near 1: then no square overflows, and whatever underflows is
/// negligible.
inline Scaled scale_to_unit(const Expr& matrix, std::string_view function) {
  require_2x2_or_3x3(matrix, function);
  const Expr given = as_real(matrix);
  const Expr real = lang::cast(given, promote(given.scalar(), Scalar::f32));
  const Format& format = format_of(real);
  const Bits step = Bits{1} << format.mantissa_bits;
  const Bits one = format.bias * step;
  const Expr exponents = bits_of(derive_as(real, 0.0)) & bits_from_double(format.real, infinity);
  const Expr largest = min(max(lang::reduce(Opcode::max, exponents), step), (2 * one) - step);
  return {real * from_bits(format, (2 * one) - largest), from_bits(format, largest), given.scalar()};
}

inline Expr symmetrised(const Expr& matrix) { return (matrix + lang::transpose(matrix)) * 0.5; }

}  // namespace raddle::lib
