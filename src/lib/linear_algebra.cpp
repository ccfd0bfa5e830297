#include "raddle/lib/linear_algebra.h"

#include <bit>

#include "lang/size_limit.h"
#include "lib/arithmetic.h"

namespace raddle::lib {
namespace {

bool is_square(const Expr& a) { return a.shape().rank == 2 && a.shape().rows == a.shape().columns; }

void require_small_square(const Expr& a, std::string_view function) {
  require(is_square(a) && a.shape().rows <= 4, function, "a square matrix of at most 4 rows", a);
}

/// The determinant of the rows and columns in two bit sets, by Laplace's expansion. The builder shares repeated minors.
Expr subdeterminant(const Expr& matrix, unsigned rows, unsigned columns) {
  if (rows == 0) return like(matrix, 1);
  Expr sum;
  for (unsigned rest = columns, term = 0; rest != 0; rest &= rest - 1, ++term) {
    const int column = std::countr_zero(rest);
    const Expr rest_of_rows = subdeterminant(matrix, rows & (rows - 1), columns & ~(1U << column));
    const Expr product = entry(matrix, std::countr_zero(rows), column) * rest_of_rows;
    sum = term == 0 ? product : term % 2 == 0 ? sum + product : sum - product;
  }
  return sum;
}

unsigned all_rows(const Expr& matrix) { return (1U << matrix.shape().rows) - 1; }

template <class Entry>
Expr tabulate(int rows, int columns, const Entry& entry_at) {
  lang::check_size_limit(Shape::matrix(rows, columns));
  std::vector<Expr> entries;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) entries.push_back(entry_at(row, column));
  }
  return lang::compose(Shape::matrix(rows, columns), entries);
}

}  // namespace

Expr identity(int size, Scalar type) {
  if (size < 1) lang::fail(ErrorKind::type, "a matrix needs at least one row");
  return tabulate(size, size, [&](int row, int column) { return lang::integer(type, row == column ? 1 : 0); });
}

Expr dot(const Expr& a, const Expr& b) {
  require(a.shape().rank == 1, "dot", "vectors", a);
  require(b.shape() == a.shape(), "dot", "vectors of one length", b);
  return lang::matmul(a, b);
}

Expr cross(const Expr& a, const Expr& b) {
  require(a.shape() == Shape::vector(2) || a.shape() == Shape::vector(3), "cross", "vectors of 2 or 3", a);
  require(b.shape() == a.shape(), "cross", "vectors of one length", b);
  const auto area = [&](int i, int j) {
    const Expr forward = lang::component(a, i) * lang::component(b, j);
    return forward - (lang::component(a, j) * lang::component(b, i));
  };
  return a.shape().rows == 2 ? area(0, 1) : make_vector({area(1, 2), area(2, 0), area(0, 1)});
}

Expr outer_product(const Expr& a, const Expr& b) {
  for (const Expr& side : {a, b}) {
    require(side.shape().rank == 1 && !side.shape().is_complex, "outer_product", "vectors", side);
  }
  return tabulate(a.shape().rows, b.shape().rows,
                  [&](int row, int column) { return lang::component(a, row) * lang::component(b, column); });
}

Expr norm_sqr(const Expr& a) { return lang::reduce(Opcode::add, a * a); }
Expr norm(const Expr& a) { return sqrt(norm_sqr(a)); }
Expr norm(const Expr& a, const Expr& epsilon) { return sqrt(norm_sqr(a) + epsilon); }
Expr norm_inv(const Expr& a) { return rsqrt(norm_sqr(a)); }
Expr norm_inv(const Expr& a, const Expr& epsilon) { return rsqrt(norm_sqr(a) + epsilon); }

Expr normalized(const Expr& vector) {
  require(vector.shape().rank == 1, "normalized", "a vector", vector);
  return vector * (1.0 / norm(vector));
}

Expr normalized(const Expr& vector, const Expr& epsilon) {
  require(vector.shape().rank == 1, "normalized", "a vector", vector);
  return vector * (1.0 / (norm(vector) + epsilon));
}

Expr trace(const Expr& matrix) {
  require(is_square(matrix), "trace", "a square matrix", matrix);
  Expr sum = entry(matrix, 0, 0);
  for (int row = 1; row < matrix.shape().rows; ++row) sum = sum + entry(matrix, row, row);
  return sum;
}

Expr determinant(const Expr& matrix) {
  require_small_square(matrix, "determinant");
  return subdeterminant(matrix, all_rows(matrix), all_rows(matrix));
}

Expr inverse(const Expr& matrix) {
  require_small_square(matrix, "inverse");
  const Expr real = as_real(matrix);
  const unsigned all = all_rows(real);
  const Expr scale = 1.0 / determinant(real);
  return tabulate(real.shape().rows, real.shape().rows, [&](int row, int column) {
    const Expr unsigned_cofactor = subdeterminant(real, all & ~(1U << column), all & ~(1U << row));
    return unsigned_cofactor * ((row + column) % 2 == 0 ? scale : -scale);
  });
}

Expr widening_dot(const Expr& a, const Expr& b) {
  for (const Expr& side : {a, b}) {
    require(is_integer(side.scalar()) && side.shape().rank == 1, "widening_dot", "vectors of integers", side);
  }
  const Scalar sum = widening_dot_type(a.scalar(), b.scalar());
  return lang::matmul(lang::cast(a, sum), lang::cast(b, sum));
}

}  // namespace raddle::lib
