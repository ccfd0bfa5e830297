#include "raddle/lib/eigen.h"

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "lib/derivative_rules.h"
#include "lib/scaling.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle::lib {
namespace {

using lang::component;

/// A 2x2 matrix as `mean * identity + {{half_gap, upper}, {lower, -half_gap}}`.
struct Split {
  explicit Split(const Expr& m)
      : mean(trace(m) * 0.5),
        half_gap((entry(m, 0, 0) - entry(m, 1, 1)) * 0.5),
        upper(entry(m, 0, 1)),
        lower(entry(m, 1, 0)),
        discriminant(fma(half_gap, half_gap, upper * lower)),
        radius(sqrt(abs(discriminant))) {}

  Expr mean, half_gap, upper, lower, discriminant;
  /// How far each eigenvalue is from the mean.
  Expr radius;
};

/// The vector's direction, or the given axis if it is next to nothing.
Expr unit_or_axis(const Expr& vector, int axis) {
  const Expr fallback = make_vector({like(vector, 1 - axis), like(vector, axis)});
  return where(norm_sqr(vector) < std::ldexp(1.0, 4 - format_of(vector).bias), fallback, normalized(vector));
}

// Each vector has two forms, and this takes the one that does not cancel. The signs are Taichi's: a second component
// has the sign of the lower entry.
Eigensystem real_eigensystem(const Split& m) {
  const Expr first_leads = m.half_gap >= 0.0;
  const Expr side = where(first_leads, like(m.radius, 1), -1.0);
  const Expr along = fma(side, m.half_gap, m.radius);
  const Expr turn = where(m.lower < 0.0, like(along, -1), 1.0);
  const Expr p = unit_or_axis(make_vector({side * along, m.lower}), 0);
  const Expr q = unit_or_axis(make_vector({-side * m.upper, along}) * turn, 1);
  return {make_vector({m.mean + m.radius, m.mean - m.radius}),
          lang::transpose(make_square(2, {where(first_leads, p, q), where(first_leads, q, p)}))};
}

// The shift makes the matrix positive definite and well conditioned, so that its singular vectors are its eigenvectors.
Eigensystem symmetric_3x3(const Expr& m) {
  const Expr falling = svd(m + (identity(3, m.scalar()) * (norm(m) * 2.0))).u;
  const Expr vectors = lang::pick(falling, std::array{2, 1, 0, 5, 4, 3, 8, 7, 6}, m.shape());
  const Expr diagonal = lang::matmul(lang::transpose(vectors), lang::matmul(m, vectors));
  // Rounding could leave equal values out of order.
  const Expr middle = entry(diagonal, 1, 1);
  const Expr least = where(entry(diagonal, 0, 0) > middle, middle, entry(diagonal, 0, 0));
  const Expr greatest = where(entry(diagonal, 2, 2) < middle, middle, entry(diagonal, 2, 2));
  return {make_vector({least, middle, greatest}), vectors};
}

/// Gaussian elimination with partial pivoting. Each row ends with its right-hand side.
void triangulate(std::vector<Expr>& rows) {
  const int size = static_cast<int>(rows.size());
  for (int pivot = 0; pivot < size; ++pivot) {
    for (int row = pivot + 1; row < size; ++row) {
      const Expr swaps = abs(component(rows[row], pivot)) > abs(component(rows[pivot], pivot));
      const Expr former = std::exchange(rows[pivot], where(swaps, rows[row], rows[pivot]));
      rows[row] = where(swaps, former, rows[row]);
    }
    for (int row = pivot + 1; row < size; ++row) {
      rows[row] = fma(-component(rows[row], pivot) / component(rows[pivot], pivot), rows[pivot], rows[row]);
    }
  }
}

}  // namespace

Eigensystem sym_eig(const Expr& matrix) {
  const auto [scaled, scale, result] = scale_to_unit(matrix, "sym_eig");
  const Expr m = symmetrised(scaled);
  const auto [values, vectors] =
      with_derivatives(m.shape().rows == 2 ? real_eigensystem(Split(m)) : symmetric_3x3(m), m);
  return {lang::cast(values * scale, result), lang::cast(vectors, result)};
}

Eigensystem eig(const Expr& matrix) {
  require(matrix.shape() == Shape::matrix(2, 2), "eig", "a 2x2 matrix", matrix);
  const auto [scaled, scale, result] = scale_to_unit(matrix, "eig");
  const Split m(scaled);
  const Expr zero = like(scaled, 0);
  const auto stacked = [](const std::array<Expr, 8>& entries) { return lang::compose(Shape::matrix(4, 2), entries); };

  const auto [w, v] = real_eigensystem(m);
  const Expr real_values = make_square(2, {component(w, 0), zero, component(w, 1), zero});
  const Expr real_vectors =
      stacked({entry(v, 0, 0), entry(v, 0, 1), zero, zero, entry(v, 1, 0), entry(v, 1, 1), zero, zero});

  const Expr complex_values = make_square(2, {m.mean, m.radius, m.mean, -m.radius});
  const Expr complex_vectors = stacked({m.half_gap, m.half_gap, m.radius, -m.radius, m.lower, m.lower, zero, zero}) /
                               norm(make_vector({m.half_gap, m.radius, m.lower}));

  const Expr is_complex = m.discriminant < 0.0;
  return {lang::cast(where(is_complex, complex_values, real_values) * scale, result),
          lang::cast(where(is_complex, complex_vectors, real_vectors), result)};
}

Expr solve(const Expr& matrix, const Expr& vector) {
  require_2x2_or_3x3(matrix, "solve");
  const int size = matrix.shape().rows;
  require(vector.shape() == Shape::vector(size), "solve", "a vector with an entry for each row", vector);
  const Scalar common = promote(matrix.scalar(), vector.scalar());
  const Scalar result = is_float(common) ? common : lang::default_float();
  const Expr a = lang::cast(matrix, promote(result, Scalar::f32));
  const Expr b = lang::cast(vector, a.scalar());

  std::vector<Expr> rows;
  for (int row = 0; row < size; ++row) {
    std::vector<Expr> entries(size + 1, component(b, row));
    for (int column = 0; column < size; ++column) entries[column] = entry(a, row, column);
    rows.push_back(lang::compose(Shape::vector(size + 1), entries));
  }
  triangulate(rows);

  std::vector<Expr> x(size);
  for (int row = size - 1; row >= 0; --row) {
    Expr rest = component(rows[row], size);
    for (int column = row + 1; column < size; ++column) rest = fma(-component(rows[row], column), x[column], rest);
    x[row] = rest / component(rows[row], row);
  }
  return lang::cast(lang::compose(vector.shape(), x), result);
}

}  // namespace raddle::lib
