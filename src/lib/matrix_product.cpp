#include "raddle/lib/matrix_product.h"

#include <fmt/core.h>

#include <tuple>

#include "lang/blocks.h"
#include "lang/known.h"
#include "lang/notation.h"
#include "lib/matrix_cells.h"
#include "lib/statements.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;

// Multiples of these are whole tiles on the devices that we know.
constexpr int tile_extent = 16;
constexpr int tile_depth_bytes = 32;
constexpr int largest_extent = 128;

void check(const ProductShape& shape) {
  const auto [input, rows, columns, depth] = shape;
  if (!is_narrow_float(input) && input != Scalar::f32 && input != Scalar::i8) {
    fail(ErrorKind::type, fmt::format("cooperative matrices multiply f16, bf16, f32 or i8, not {}", name(input)));
  }
  const int step = tile_depth_bytes / byte_size(input);
  const auto fits = [](int extent, int unit) { return extent > 0 && extent <= largest_extent && extent % unit == 0; };
  if (fits(rows, tile_extent) && fits(columns, tile_extent) && fits(depth, step)) return;
  fail(ErrorKind::argument,
       fmt::format("the rows and columns of a product of {} are multiples of {}, and its depth of {}, all up to {}; "
                   "not {}, {} and {}",
                   name(input), tile_extent, step, largest_extent, rows, columns, depth));
}

MatrixWindow window(const ArrayRef& array, const Expr& row, const Expr& column, bool transposed) {
  if (array.rank() != 2 || array.element_type().shape.rank > 0) {
    fail(ErrorKind::type, "a cooperative matrix lies in an array of scalars with two axes");
  }
  expect_together(Scope::subgroup, array, std::array{row, column});
  return {array, row, column, transposed};
}

}  // namespace

Place MatrixWindow::at(const Expr& row, const Expr& column) const {
  return lib::at(array, {first_row + (transposed ? column : row), first_column + (transposed ? row : column)});
}

bool runs_on_matrix_units(const ProductShape& shape) {
  check(shape);
  const MatrixUnit* unit = capabilities().matrix_unit(shape.input);
  return unit != nullptr && shape.rows % unit->rows == 0 && shape.columns % unit->columns == 0 &&
         shape.depth % unit->depth == 0;
}

CooperativeMatrix::CooperativeMatrix(const ProductShape& shape, Role role)
    : shape_(shape), role_(role), witness_(declare(boolean(true))) {
  const int lanes = capabilities().subgroup_size;
  if (known(live_threads() % lanes) != 0) {
    fail(ErrorKind::argument,
         fmt::format("cooperative matrices need whole subgroups: launch full blocks of a multiple of {} threads",
                     lanes));
  }
  cells_ = runs_on_matrix_units(shape) ? hold_in_tiles(*this, role, *capabilities().matrix_unit(shape.input))
                                       : hold_in_lanes(*this);
  fill(int32(0));
}

Scalar CooperativeMatrix::scalar() const {
  if (role_ != Role::sum) return shape_.input;
  return is_float(shape_.input) ? Scalar::f32 : Scalar::i32;
}

const CooperativeMatrix::Cells& CooperativeMatrix::cells() const {
  std::ignore = witness_.load();
  return *cells_;
}

void CooperativeMatrix::fill(const Expr& value) const { cells().fill(coerce(value, {scalar(), {}})); }

void CooperativeMatrix::load(const ArrayRef& array, const Expr& row, const Expr& column, bool transposed) const {
  cells().load(window(array, row, column, transposed));
}

void CooperativeMatrix::store(const ArrayRef& array, const Expr& row, const Expr& column, bool transposed) const {
  if (role_ != Role::sum) fail(ErrorKind::type, "only the sum of a product can be stored");
  cells().store(window(array, row, column, transposed));
}

void CooperativeMatrix::add_product(const CooperativeMatrix& left, const CooperativeMatrix& right) const {
  if (role_ != Role::sum || left.role_ != Role::left || right.role_ != Role::right || left.shape_ != shape_ ||
      right.shape_ != shape_) {
    fail(ErrorKind::type, "this takes the left and the right operand of a product, and adds to its sum");
  }
  expect_together(Scope::subgroup);
  cells().add_product(left.cells(), right.cells());
}

}  // namespace raddle::lib
