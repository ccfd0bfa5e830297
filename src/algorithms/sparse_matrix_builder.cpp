// A builder's storage is an array of triplets, each as three 64-bit words. The first word of cell 0 counts the terms
// that kernels have added, including those that found no room.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "algorithms/library_kernel.h"
#include "raddle/algorithms/sparse_matrix.h"
#include "raddle/driver/program.h"

namespace raddle {
namespace {

using namespace algorithms;
using Triplet = SparseMatrixBuilder::Triplet;

constexpr ValueType cell_type{Scalar::u64, Shape::vector(3)};
constexpr std::array<std::int64_t, 1> header{0};
static_assert(sizeof(Triplet) == 3 * sizeof(Bits));

void set_count(const View& storage, std::int64_t count) {
  const Triplet first{.row = count};
  storage.write(header, &first);
}

/// Groups by row with a counting sort, and then sorts each row.
CompressedRows compress(const std::vector<Triplet>& triplets, std::int64_t row_count, std::int64_t column_count) {
  std::vector<std::int64_t> starts(row_count + 1);
  for (const auto& [row, column, value] : triplets) {
    if (row < 0 || row >= row_count || column < 0 || column >= column_count) {
      throw Error(ErrorKind::index, fmt::format("a kernel added to entry [{}, {}] of a sparse matrix of shape ({}, {})",
                                                row, column, row_count, column_count));
    }
    ++starts[row];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  // Bits, unlike doubles, have a total order.
  std::vector<std::pair<int, Bits>> terms(triplets.size());
  for (const auto& [row, column, value] : triplets) {
    terms[--starts[row]] = {static_cast<int>(column), std::bit_cast<Bits>(value)};
  }

  CompressedRows rows{.column_count = static_cast<int>(column_count)};
  for (std::int64_t row = 0; row < row_count; ++row) {
    const std::span own(terms.begin() + starts[row], terms.begin() + starts[row + 1]);
    std::ranges::sort(own);
    for (int previous = -1; const auto& [column, bits] : own) {
      if (std::exchange(previous, column) != column) {
        rows.columns.push_back(column);
        rows.values.push_back(0);
      }
      rows.values.back() += std::bit_cast<double>(bits);
    }
    rows.row_starts.push_back(std::ssize(rows.columns));
  }
  return rows;
}

}  // namespace

SparseMatrixBuilder::Entry::Entry(const lang::ArrayRef& storage, std::span<const lang::Expr> indices)
    : storage_(storage) {
  if (storage.element_type() != cell_type || storage.rank() != 1) {
    lang::fail(ErrorKind::argument, "this array is not the storage of a sparse matrix builder");
  }
  std::vector<lang::Expr> wide;
  int count = 0;
  for (const lang::Expr& index : indices) {
    if (is_float(index.scalar())) {
      lang::fail(ErrorKind::type, fmt::format("an index must be an integer, not {}", to_string(index.type())));
    }
    wide.push_back(lang::cast(index, Scalar::u64));
    count += index.shape().size();
  }
  if (count != 2) lang::fail(ErrorKind::index, fmt::format("a sparse matrix takes 2 indices, not {}", count));
  position_ = lang::compose(Shape::vector(2), wide);
}

void SparseMatrixBuilder::Entry::append(Opcode sign, const lang::Expr& value) const {
  if (value.shape().rank > 0) {
    lang::fail(ErrorKind::type,
               fmt::format("an entry of a sparse matrix is a scalar, not {}", to_string(value.type())));
  }
  const lang::Expr real = lang::cast(value, Scalar::f64);
  const lang::Expr bits = lang::bit_cast(sign == Opcode::sub ? lang::apply(Opcode::neg, {real}) : real, Scalar::u64);
  const lang::Expr one = lang::integer(Scalar::u64, 1);
  const lang::Place count = storage_.at(std::array{lang::integer(Scalar::i32, 0)}).pick(std::array{0}, {});
  const lang::Expr slot = lang::apply(Opcode::add, {count.atomic(Opcode::add, one), one});
  lang::begin_if(lang::apply(Opcode::lt, {slot, storage_.extent(0)}));
  storage_.at(std::array{slot}).store(lang::compose(cell_type.shape, std::array{position_, bits}));
  lang::end_if();
}

SparseMatrixBuilder::SparseMatrixBuilder(const Device& device, std::int64_t rows, std::int64_t columns,
                                         std::int64_t max_triplets)
    : rows_(rows), columns_(columns) {
  constexpr std::int64_t most = std::numeric_limits<int>::max();
  if (std::min({rows, columns, max_triplets}) < 0 || std::max({rows, columns, max_triplets}) >= most) {
    reject(
        fmt::format("a sparse matrix builder's rows, columns and triplets must each be from 0 to {}, not {}, {} and {}",
                    most - 1, rows, columns, max_triplets));
  }
  storage_ = allocate(device, cell_type, max_triplets + 1);
}

SparseMatrixBuilder::Entry SparseMatrixBuilder::operator()(const embed::Argument& row,
                                                           const embed::Argument& column) const {
  return {Trace::current().capture(storage_), std::array{row.use(), column.use()}};
}

std::int64_t SparseMatrixBuilder::count() const {
  static_cast<void>(device_of(storage_));
  Triplet first{};
  storage_.read(header, &first);
  return first.row;
}

std::vector<Triplet> SparseMatrixBuilder::read(std::int64_t count) const {
  if (const std::int64_t room = storage_.cell_count() - 1; count > room) {
    reject(fmt::format("kernels added {} triplets to a sparse matrix builder with room for {}; give it more", count,
                       room));
  }
  std::vector<Triplet> triplets(count);
  if (count > 0) storage_.slice(1, count).copy_to(triplets.data());
  return triplets;
}

std::vector<Triplet> SparseMatrixBuilder::triplets() const { return read(count()); }

CompressedRows SparseMatrixBuilder::assemble() const {
  const std::int64_t added = count();
  set_count(storage_, 0);
  return compress(read(added), rows_, columns_);
}

SparseMatrix SparseMatrixBuilder::build(Scalar type) const {
  const std::int64_t added = count();
  const CompressedRows rows = assemble();
  try {
    return {device_of(storage_), type, rows};
  } catch (...) {
    set_count(storage_, added);  // The terms were not at fault, and are still there.
    throw;
  }
}

}  // namespace raddle
