// The two ways in which a subgroup may hold a cooperative matrix.
#pragma once

#include "raddle/lib/matrix_product.h"

namespace raddle::lib {

/// Where a matrix lies in an array.
struct MatrixWindow {
  lang::ArrayRef array;
  lang::Expr first_row;  ///< Of the array.
  lang::Expr first_column;
  bool transposed = false;

  /// By the matrix's own rows and columns.
  [[nodiscard]] lang::Place at(const lang::Expr& row, const lang::Expr& column) const;
};

class CooperativeMatrix::Cells {
 public:
  virtual ~Cells() = default;
  virtual void fill(const lang::Expr& value) const = 0;
  virtual void load(const MatrixWindow& from) const = 0;
  virtual void store(const MatrixWindow& to) const = 0;
  /// All three are held in the same way.
  virtual void add_product(const Cells& left, const Cells& right) const = 0;
};

using SharedCells = std::shared_ptr<const CooperativeMatrix::Cells>;

/// As tiles of the matrix unit.
SharedCells hold_in_tiles(const CooperativeMatrix& matrix, CooperativeMatrix::Role role, const MatrixUnit& unit);
/// In each lane's local array.
SharedCells hold_in_lanes(const CooperativeMatrix& matrix);

}  // namespace raddle::lib
