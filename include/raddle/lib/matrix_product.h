// Cooperative matrices: operands of a product that a subgroup holds between its lanes. Every lane of the subgroup must
// make each call, with the same arguments.
#pragma once

#include <cstdint>
#include <memory>

#include "raddle/lang/simt.h"

namespace raddle::lib {

/// A `rows` by `depth` matrix times a `depth` by `columns` one.
struct ProductShape {
  /// f16, bf16, i8, or f32, which hardware rounds to tf32. Sums are f32, or i32 for i8.
  Scalar input = Scalar::f16;
  int rows = 16;
  int columns = 16;
  int depth = 16;

  bool operator==(const ProductShape&) const = default;
};

/// Whether the device's matrix units run such a product. Otherwise it is ordinary arithmetic.
bool runs_on_matrix_units(const ProductShape& shape);

/// A variable, which lives until the current block of code ends. Copying one copies the reference.
class CooperativeMatrix {
 public:
  enum class Role : std::uint8_t { left, right, sum };

  /// It starts as zero.
  CooperativeMatrix(const ProductShape& shape, Role role);

  [[nodiscard]] Scalar scalar() const;
  [[nodiscard]] int rows() const { return role_ == Role::right ? shape_.depth : shape_.rows; }
  [[nodiscard]] int columns() const { return role_ == Role::left ? shape_.depth : shape_.columns; }

  void fill(const lang::Expr& value) const;
  /// From or to the cells of an array of scalars with two axes, converting them. The matrix's first cell is the
  /// array's `[row, column]`; if `transposed`, its rows lie along the array's columns. Hardware is fastest with a
  /// shared array of the matrix's type, where each row of the matrix starts at a multiple of 16 bytes.
  void load(const lang::ArrayRef& array, const lang::Expr& row, const lang::Expr& column,
            bool transposed = false) const;
  void store(const lang::ArrayRef& array, const lang::Expr& row, const lang::Expr& column,
             bool transposed = false) const;
  /// Adds `left` times `right` to this sum.
  void add_product(const CooperativeMatrix& left, const CooperativeMatrix& right) const;

  class Cells;

 private:
  [[nodiscard]] const Cells& cells() const;

  ProductShape shape_;
  Role role_;
  lang::Place witness_;  ///< Declared with it, and so out of scope with it.
  std::shared_ptr<const Cells> cells_;
};

}  // namespace raddle::lib
