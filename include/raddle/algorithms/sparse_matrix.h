// Building a sparse matrix in kernels, and multiplying by it.
#pragma once

#include <cstdint>
#include <vector>

#include "raddle/embed/field.h"

namespace raddle {

/// Compressed sparse rows, on the host. Row i has the entries from `row_starts[i]` up to `row_starts[i + 1]`.
struct CompressedRows {
  int column_count = 0;
  std::vector<std::int64_t> row_starts{0};
  std::vector<int> columns;
  std::vector<double> values;
};

/// A matrix on a device. Copies share it, and it never changes.
class SparseMatrix {
 public:
  /// `type` is f32 or f64.
  SparseMatrix(const Device& device, Scalar type, const CompressedRows& rows);

  [[nodiscard]] std::int64_t rows() const { return row_starts_.cell_count() - 1; }
  [[nodiscard]] std::int64_t columns() const { return column_count_; }

  /// Stores this matrix times `x` in `product`. Both have one axis, and hold the matrix's type.
  void operator()(const View& x, const View& product) const;
  void operator()(const embed::UntypedField& x, const embed::UntypedField& product) const {
    (*this)(x.view(), product.view());
  }

 private:
  int column_count_;
  View row_starts_;
  View columns_;
  View values_;
};

/// Collects terms from any iterations of any kernels. Those at one position are summed. Copies share the terms.
class SparseMatrixBuilder {
 public:
  struct Triplet {
    std::int64_t row;
    std::int64_t column;
    double value;
  };

  /// A position in the matrix, in the kernel being traced. It cannot be read.
  class Entry {
   public:
    /// `storage` is a builder's, as the kernel sees it. An integer vector counts as both indices.
    Entry(const lang::ArrayRef& storage, std::span<const lang::Expr> indices);

    /// `sign` is add or sub.
    void append(Opcode sign, const lang::Expr& value) const;
    void operator+=(const embed::Shaped<Shape{}>& value) const { append(Opcode::add, value.use()); }
    void operator-=(const embed::Shaped<Shape{}>& value) const { append(Opcode::sub, value.use()); }

   private:
    lang::ArrayRef storage_;
    lang::Expr position_;
  };

  /// Each `+=` or `-=` that runs takes one of `max_triplets`.
  SparseMatrixBuilder(const Device& device, std::int64_t rows, std::int64_t columns, std::int64_t max_triplets);

  /// In a kernel, which captures the builder.
  Entry operator()(const embed::Argument& row, const embed::Argument& column) const;

  /// The terms so far, in no particular order. Throws if there was no room for some.
  [[nodiscard]] std::vector<Triplet> triplets() const;
  /// Sums the terms in f64, in an order that does not depend on the schedule. Throws if there was no room for some, or
  /// if one lies outside the matrix. Either way the builder is left empty.
  [[nodiscard]] CompressedRows assemble() const;
  /// Assembles a matrix on the builder's device.
  [[nodiscard]] SparseMatrix build(Scalar type = Scalar::f32) const;

  /// An array that a kernel may take as a parameter, so as to serve every builder.
  [[nodiscard]] const View& storage() const { return storage_; }

 private:
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::vector<Triplet> read(std::int64_t count) const;

  std::int64_t rows_;
  std::int64_t columns_;
  View storage_;
};

}  // namespace raddle
