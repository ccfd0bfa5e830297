// The singular value and polar decompositions.
#include <array>
#include <cmath>
#include <utility>

#include "lang/context.h"
#include "lib/derivative_rules.h"
#include "lib/scaling.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle::lib {
namespace {

using lang::component;
using lang::Context;

double epsilon(const Expr& x) { return std::ldexp(1.0, -format_of(x).mantissa_bits); }

/// A length that counts as zero beside 1, and whose fourth power is still a normal number.
double negligible(const Expr& x) { return epsilon(x) / 128; }

/// A vector as a length and a direction, which is the first axis if the vector is next to nothing.
struct Direction {
  Expr length;
  Expr unit;
};

Direction direction_of(const Expr& vector) {
  const Expr square = norm_sqr(vector);
  const Expr length = sqrt(square);
  const Expr unit = vector * (1.0 / length);
  const Expr axis = vector.shape().rows == 2 ? make_vector({like(vector, 1), like(vector, 0)})
                                             : make_vector({like(vector, 1), like(vector, 0), like(vector, 0)});
  // Nearer to underflow, a device that flushes subnormals would lose part of the square.
  const Format& format = format_of(vector);
  return {length, where(square < std::ldexp(1.0, 4 + format.mantissa_bits - format.bias), axis, unit)};
}

Expr rotation_to(const Expr& unit) {
  return make_square(2, {component(unit, 0), -component(unit, 1), component(unit, 1), component(unit, 0)});
}

/// The nearest rotation, or if the determinant is negative the nearest reflection.
Expr orthogonal_factor_2x2(const Expr& m) {
  const Expr handedness = where(determinant(m) < 0.0, like(m, -1.0), 1.0);
  const Expr x = fma(handedness, entry(m, 1, 1), entry(m, 0, 0));
  const Expr y = fma(-handedness, entry(m, 0, 1), entry(m, 1, 0));
  const Expr rotation = rotation_to(direction_of(make_vector({x, y})).unit);
  return rotation * make_square(2, {like(m, 1), handedness, like(m, 1), handedness});
}

Svd svd_2x2(const Expr& m) {
  const Expr orthogonal = orthogonal_factor_2x2(m);
  const Expr stretch = lang::matmul(lang::transpose(orthogonal), m);
  const Expr difference = entry(stretch, 0, 0) - entry(stretch, 1, 1);
  const Expr shear = entry(stretch, 0, 1) + entry(stretch, 1, 0);
  const Expr gap = norm(make_vector({difference, shear}));
  // Of the two forms of the leading eigenvector, the one that does not cancel.
  const Expr along = abs(difference) + gap;
  const Expr leading = where(difference < 0.0, make_vector({shear, along}), make_vector({along, shear}));
  // A shear as small as rounding gets exact axes. Any other rotation is orthogonal only to rounding, and a material at
  // rest would feel that as stress.
  const Expr swaps = lang::cast(difference < 0.0, m.scalar());
  const Expr is_diagonal = abs(shear) < trace(stretch) * (2 * epsilon(m));
  const Expr v = rotation_to(where(is_diagonal, make_vector({1.0 - swaps, swaps}), direction_of(leading).unit));
  const Expr first = (trace(stretch) + gap) * 0.5;
  const Expr quotient = abs(determinant(m)) / first;
  const Expr second = where(quotient < first, quotient, first);
  return {lang::matmul(orthogonal, v), make_square(2, {first, like(m, 0), like(m, 0), second}), v};
}

using Columns = std::array<Expr, 3>;

Columns columns_of(const Expr& matrix) {
  const auto column = [&](int j) { return lang::pick(matrix, std::array{j, 3 + j, 6 + j}, Shape::vector(3)); };
  return {column(0), column(1), column(2)};
}

Expr from_columns(const Columns& columns) { return lang::transpose(lang::compose(Shape::matrix(3, 3), columns)); }

// One-sided Jacobi: turn pairs of columns until all three are orthogonal, when they are the columns of u, scaled.
// Working on m itself, not on its square, keeps the error a few roundings of the largest singular value however
// ill-conditioned m is. Each turn of the loop rotates the first two columns and then cycles the three, so the code
// holds one rotation, and stops as soon as it can: after about nine for a general matrix, and none for a diagonal one.
Expr orthogonalise(const Expr& m) {
  constexpr int max_rotations = 36;
  const Expr tolerance = norm_sqr(m) * (epsilon(m) * epsilon(m));
  ir::Builder& builder = Context::current().builder;

  const auto rotate = [&](ir::Value /*turn*/, const ir::Values& carried) {
    const Columns columns = columns_of({m.type(), carried});
    Expr unfinished = lang::boolean(false);
    for (int j = 0; j < 3; ++j) {
      const Expr& next = columns[(j + 1) % 3];
      const Expr overlap = dot(columns[j], next);
      unfinished = unfinished | (overlap * overlap > tolerance * (norm_sqr(columns[j]) + norm_sqr(next)));
    }
    builder.exit(Context::unwrap(~unfinished), carried);

    // The exact tangent is overlap / (d + hypot(d, overlap)), with d half the difference. Two straight lines stand for
    // that divisor, within 8% of it and exact in the limit of small angles. They cost a rotation or two more, but take
    // a square root off the critical path of every one.
    const auto& [p, q, r] = columns;
    const Expr overlap = dot(p, q);
    const Expr difference = norm_sqr(p) - norm_sqr(q);
    const Expr narrow = abs(difference) + std::pow(negligible(m), 2);
    const Expr wide = fma(abs(difference), 0.7, abs(overlap));
    const Expr divisor = where(narrow > wide, narrow, wide);
    const Expr scale = rsqrt(fma(divisor, divisor, overlap * overlap));
    const Expr across = flip_sign(overlap, sign_of(difference));
    return from_columns({fma(divisor, q, -across * p) * scale, r, fma(divisor, p, across * q) * scale}).components();
  };
  const ir::Value first = builder.integer(Scalar::i32, 0);
  return {m.type(), builder.for_(first, builder.integer(Scalar::i32, max_rotations), m.components(), rotate)};
}

Columns longest_first(Columns columns) {
  Columns squares = {norm_sqr(columns[0]), norm_sqr(columns[1]), norm_sqr(columns[2])};
  for (const int j : {0, 1, 0}) {
    const Expr swaps = squares[j] < squares[j + 1];
    for (Columns* list : {&columns, &squares}) {
      const Expr former = std::exchange((*list)[j], where(swaps, (*list)[j + 1], (*list)[j]));
      (*list)[j + 1] = where(swaps, former, (*list)[j + 1]);
    }
  }
  return columns;
}

/// A unit vector at right angles to another: the second column of the reflection that takes it to the first axis.
Expr perpendicular_to(const Expr& unit) {
  const Expr x = component(unit, 0);
  const Expr y = component(unit, 1);
  const Expr slope = -y / (abs(x) + 1.0);
  return make_vector({flip_sign(-y, sign_of(x)), fma(slope, y, 1.0), slope * component(unit, 2)});
}

/// `columns = rotation * diagonal`, for columns that are orthogonal and fall in length.
struct Frame {
  Expr rotation;
  Columns diagonal;
};

// A short column may be all rounding error, so it only chooses a direction in the plane that is left. That gives a
// rotation at any rank.
Frame frame_of(const Columns& columns) {
  const auto [first, x] = direction_of(columns[0]);
  const Expr across = perpendicular_to(x);
  const Expr up = cross(x, across);
  const auto [second, turn] = direction_of(make_vector({dot(across, columns[1]), dot(up, columns[1])}));
  const Expr y = fma(across, component(turn, 0), up * component(turn, 1));
  const Expr z = cross(x, y);
  return {from_columns({x, y, z}), {first, second, dot(z, columns[2])}};
}

Svd svd_3x3(const Expr& m) {
  // Finding v from u afterwards is cheaper than rotating it along, and leaves it closer to orthogonal.
  const Expr u = frame_of(longest_first(columns_of(orthogonalise(m)))).rotation;
  const auto [v, values] = frame_of(columns_of(lang::matmul(lang::transpose(m), u)));
  // Rounding could leave equal values out of order.
  const Expr second = where(values[1] > values[0], values[0], values[1]);
  const Expr third = where(abs(values[2]) > second, flip_sign(second, sign_of(values[2])), values[2]);
  const Expr zero = like(m, 0);
  return {u, make_square(3, {values[0], zero, zero, zero, second, zero, zero, zero, third}), v};
}

}  // namespace

Svd svd(const Expr& matrix) {
  const auto [m, scale, result] = scale_to_unit(matrix, "svd");
  const int size = m.shape().rows;
  const auto [u, sigma, v] = with_derivatives(size == 2 ? svd_2x2(m) : svd_3x3(m), m);
  // The select leaves the zeros constant, for products with sigma to fold.
  const Expr rescaled = derive_as(where(identity(size, Scalar::u1), sigma * scale, 0.0), sigma * scale);
  return {lang::cast(u, result), lang::cast(rescaled, result), lang::cast(v, result)};
}

Polar polar_decompose(const Expr& matrix) {
  const auto [m, scale, result] = scale_to_unit(matrix, "polar_decompose");
  Expr rotation;
  if (m.shape().rows == 2) {
    rotation = orthogonal_factor_2x2(m);
  } else {
    const Svd factors = svd_3x3(m);
    rotation = lang::matmul(factors.u, lang::transpose(factors.v));
  }
  rotation = rotation_with_derivatives(rotation, m);
  const Expr stretch = symmetrised(lang::matmul(lang::transpose(rotation), m)) * scale;
  return {lang::cast(rotation, result), lang::cast(stretch, result)};
}

}  // namespace raddle::lib
