// Small dense linear algebra. Where a result needs a division or a root, integers become the default float.
#pragma once

#include "raddle/lang/expr.h"

namespace raddle::lib {

/// 32 bits, or 64 if either has more than 16, and unsigned only if both are.
constexpr Scalar widening_dot_type(Scalar a, Scalar b) {
  return integer_type(bit_width(a) > 16 || bit_width(b) > 16 ? 64 : 32, is_signed_integer(a) || is_signed_integer(b));
}
/// The dot product of two vectors of integers, signed, unsigned or one of each, summed in that type.
lang::Expr widening_dot(const lang::Expr& a, const lang::Expr& b);

lang::Expr identity(int size, Scalar type);

lang::Expr dot(const lang::Expr& a, const lang::Expr& b);
/// A vector for 3-vectors, and a scalar for 2-vectors.
lang::Expr cross(const lang::Expr& a, const lang::Expr& b);
lang::Expr outer_product(const lang::Expr& a, const lang::Expr& b);

// Of all the components, so the Frobenius norm of a matrix. `epsilon` is added under the root.
lang::Expr norm_sqr(const lang::Expr& a);
lang::Expr norm(const lang::Expr& a);
lang::Expr norm(const lang::Expr& a, const lang::Expr& epsilon);
lang::Expr norm_inv(const lang::Expr& a);
lang::Expr norm_inv(const lang::Expr& a, const lang::Expr& epsilon);

lang::Expr normalized(const lang::Expr& vector);
/// `vector / (norm(vector) + epsilon)`.
lang::Expr normalized(const lang::Expr& vector, const lang::Expr& epsilon);

lang::Expr trace(const lang::Expr& matrix);
// Up to 4x4.
lang::Expr determinant(const lang::Expr& matrix);
lang::Expr inverse(const lang::Expr& matrix);

/// `matrix = u * sigma * transpose(v)`. sigma is a diagonal matrix, falling in magnitude, and u and v are rotations.
/// As in Taichi, a negative determinant makes the last of sigma negative for 3x3, and u a reflection for 2x2.
struct Svd {
  lang::Expr u;
  lang::Expr sigma;
  lang::Expr v;
};
/// Of a 2x2 or 3x3 matrix.
Svd svd(const lang::Expr& matrix);

/// `matrix = rotation * stretch`, with `stretch` symmetric. The rotation is the `u * transpose(v)` of `svd`.
struct Polar {
  lang::Expr rotation;
  lang::Expr stretch;
};
/// Of a 2x2 or 3x3 matrix.
Polar polar_decompose(const lang::Expr& matrix);

}  // namespace raddle::lib
