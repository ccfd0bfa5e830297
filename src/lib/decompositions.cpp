// The singular value and polar decompositions. Both first scale the matrix by a power of two, so that its largest entry
// is near 1: then no square overflows, and whatever underflows is negligible.
#include <array>
#include <cmath>
#include <utility>

#include "lang/context.h"
#include "lib/floats.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle::lib {
namespace {

using lang::component;
using lang::Context;

double epsilon(const Expr& x) { return std::ldexp(1.0, -format_of(x).mantissa_bits); }

/// A length that counts as zero beside 1, and whose fourth power is still a normal number.
double negligible(const Expr& x) { return epsilon(x) / 128; }

struct Scaled {
  Expr matrix;
  Expr scale;     ///< What to multiply by to undo it.
  Scalar result;  ///< The type that the caller gets; f16 is worked on as f32.
};

Scaled scale_to_unit(const Expr& matrix, std::string_view function) {
  require(matrix.shape() == Shape::matrix(2, 2) || matrix.shape() == Shape::matrix(3, 3), function,
          "a 2x2 or 3x3 matrix", matrix);
  const Expr given = as_real(matrix);
  const Expr real = lang::cast(given, promote(given.scalar(), Scalar::f32));
  const Format& format = format_of(real);
  const Bits step = Bits{1} << format.mantissa_bits;
  const Bits one = format.bias * step;
  const Expr exponents = bits_of(real) & bits_from_double(format.real, infinity);
  const Expr largest = min(max(lang::reduce(Opcode::max, exponents), step), (2 * one) - step);
  return {real * from_bits(format, (2 * one) - largest), from_bits(format, largest), given.scalar()};
}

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
  return {length, where(square < std::ldexp(1.0, 4 - format_of(vector).bias), axis, unit)};
}

Expr rotation_to(const Expr& unit) {
  return make_square(2, {component(unit, 0), -component(unit, 1), component(unit, 1), component(unit, 0)});
}

Expr symmetrised(const Expr& matrix) { return (matrix + lang::transpose(matrix)) * 0.5; }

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
  const Expr v = rotation_to(direction_of(leading).unit);
  const Expr first = (trace(stretch) + gap) * 0.5;
  const Expr quotient = abs(determinant(m)) / first;
  const Expr second = where(quotient < first, quotient, first);
  return {lang::matmul(orthogonal, v), make_square(2, {first, like(m, 0), like(m, 0), second}), v};
}

/// A column of `m * v`, with the top two entries of that column of v. The third row of a rotation follows from them.
using Column = Expr;
using Columns = std::array<Column, 3>;
constexpr int column_size = 5;

Expr image_of(const Column& column) { return lang::pick(column, std::array{0, 1, 2}, Shape::vector(3)); }

ir::Values unwrap(const Columns& columns) {
  ir::Values values;
  for (const Column& column : columns)
    values.insert(values.end(), column.components().begin(), column.components().end());
  return values;
}

Columns wrap(const ir::Values& values, Scalar type) {
  Columns columns;
  for (auto next = values.begin(); Column& column : columns) {
    column = Expr({type, Shape::vector(column_size)}, {next, next + column_size});
    next += column_size;
  }
  return columns;
}

// One-sided Jacobi: turn pairs of columns until all three are orthogonal. Working on m itself, not on its square, keeps
// the error a few roundings of the largest singular value however ill-conditioned m is. Each turn of the loop rotates
// the first two columns and then cycles the three, so the code holds one rotation, and stops as soon as it can: after
// about ten for a general matrix, and none for a diagonal one.
Columns orthogonalise(const Expr& m) {
  constexpr int max_rotations = 36;
  Columns start;
  for (int j = 0; j < 3; ++j) {
    start[j] = make_vector({entry(m, 0, j), entry(m, 1, j), entry(m, 2, j), like(m, j == 0), like(m, j == 1)});
  }
  const Expr tolerance = norm_sqr(m) * (epsilon(m) * epsilon(m));
  ir::Builder& builder = Context::current().builder;

  const auto rotate = [&](ir::Value /*turn*/, const ir::Values& carried) {
    const auto [p, q, r] = wrap(carried, m.scalar());
    const std::array images = {image_of(p), image_of(q), image_of(r)};
    Expr unfinished = lang::boolean(false);
    for (int i = 0; i < 3; ++i) {
      const Expr& other = images[(i + 1) % 3];
      const Expr overlap = dot(images[i], other);
      const Expr allowed = tolerance * (norm_sqr(images[i]) + norm_sqr(other));
      unfinished = unfinished | (overlap * overlap > allowed);
    }
    builder.exit(Context::unwrap(~unfinished), carried);

    // tan(2 angle) = shear / difference, and this takes the angle within pi/4 of zero.
    const Expr difference = norm_sqr(images[0]) - norm_sqr(images[1]);
    const Expr shear = dot(images[0], images[1]) * 2.0;
    const Expr gap_square = fma(difference, difference, fma(shear, shear, std::pow(negligible(m), 4)));
    const Expr along = fma(gap_square, rsqrt(gap_square), abs(difference));
    const Expr scale = rsqrt(fma(along, along, shear * shear));
    const Expr cosine = along * scale;
    const Expr sine = flip_sign(shear, sign_of(difference)) * scale;
    return unwrap({fma(cosine, q, -sine * p), r, fma(cosine, p, sine * q)});
  };
  const ir::Value first = builder.integer(Scalar::i32, 0);
  return wrap(builder.for_(first, builder.integer(Scalar::i32, max_rotations), unwrap(start), rotate), m.scalar());
}

/// Longest first. A swap negates one of the two, so that v stays a rotation.
Columns sorted(Columns columns) {
  std::array<Expr, 3> squares;
  for (int j = 0; j < 3; ++j) squares[j] = norm_sqr(image_of(columns[j]));
  for (const int j : {0, 1, 0}) {
    const Expr swaps = squares[j] < squares[j + 1];
    const Column column = std::exchange(columns[j], where(swaps, columns[j + 1], columns[j]));
    columns[j + 1] = where(swaps, -column, columns[j + 1]);
    const Expr square = std::exchange(squares[j], where(swaps, squares[j + 1], squares[j]));
    squares[j + 1] = where(swaps, square, squares[j + 1]);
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

Svd svd_3x3(const Expr& m) {
  const Columns columns = sorted(orthogonalise(m));
  // A short column may be all rounding error, so it only chooses a direction in the plane that is left. That makes u a
  // rotation at any rank.
  const auto [first, u0] = direction_of(image_of(columns[0]));
  const Expr across = perpendicular_to(u0);
  const Expr up = cross(u0, across);
  const auto [length, turn] =
      direction_of(make_vector({dot(across, image_of(columns[1])), dot(up, image_of(columns[1]))}));
  const Expr u1 = fma(across, component(turn, 0), up * component(turn, 1));
  const Expr u2 = cross(u0, u1);
  // Rounding could leave equal values out of order.
  const Expr second = where(length > first, first, length);
  const Expr last = dot(u2, image_of(columns[2]));
  const Expr third = where(abs(last) > second, flip_sign(second, sign_of(last)), last);

  const auto row_of_v = [&](int row) {
    return make_vector(
        {component(columns[0], 3 + row), component(columns[1], 3 + row), component(columns[2], 3 + row)});
  };
  const Expr zero = like(m, 0);
  return {lang::transpose(make_square(3, {u0, u1, u2})),
          make_square(3, {first, zero, zero, zero, second, zero, zero, zero, third}),
          make_square(3, {row_of_v(0), row_of_v(1), cross(row_of_v(0), row_of_v(1))})};
}

}  // namespace

Svd svd(const Expr& matrix) {
  const auto [m, scale, result] = scale_to_unit(matrix, "svd");
  const int size = m.shape().rows;
  const auto [u, sigma, v] = size == 2 ? svd_2x2(m) : svd_3x3(m);
  // The select leaves the zeros constant, for products with sigma to fold.
  const Expr rescaled = where(identity(size, Scalar::u1), sigma * scale, 0.0);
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
  const Expr stretch = symmetrised(lang::matmul(lang::transpose(rotation), m)) * scale;
  return {lang::cast(rotation, result), lang::cast(stretch, result)};
}

}  // namespace raddle::lib
