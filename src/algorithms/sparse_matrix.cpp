#include "raddle/algorithms/sparse_matrix.h"

#include <fmt/core.h>

#include <algorithm>

#include "algorithms/library_kernel.h"

namespace raddle {
namespace {

using namespace algorithms;

template <class T>
View upload(const Device& device, const std::vector<T>& cells) {
  View view = allocate(device, embed::type_of<T>, std::ssize(cells));
  view.copy_from(cells.data());
  return view;
}

void check(const CompressedRows& rows) {
  const auto& [column_count, starts, columns, values] = rows;
  if (column_count < 0) reject(fmt::format("a matrix cannot have {} columns", column_count));
  if (starts.empty() || starts.front() != 0 || starts.back() != std::ssize(columns) ||
      !std::ranges::is_sorted(starts) || values.size() != columns.size()) {
    reject("the rows' starts must rise from 0 to the number of entries, each of which has a column and a value");
  }
  for (const int column : columns) {
    if (column < 0 || column >= column_count) {
      reject(fmt::format("column {} is outside a matrix of {} columns", column, column_count));
    }
  }
}

void multiply_rows(const Parameters& parameters) {
  const Cells& starts = parameters.arrays[0];
  const Cells& columns = parameters.arrays[1];
  const Cells& values = parameters.arrays[2];
  const Cells& x = parameters.arrays[3];
  const Cells& product = parameters.arrays[4];
  parallel_for<std::int64_t>(product.size(), [&](Index row) {
    const lang::Place sum = lang::declare(product.zero());
    for_<std::int64_t>(Range(Index(starts[row].load()), Index(starts[row + 1].load())), [&](Index k) {
      sum.atomic(Opcode::add, lang::apply(Opcode::mul, {values[k].load(), x.at({columns[k].load()}).load()}));
    });
    product[row].store(sum.load());
  });
}

}  // namespace

SparseMatrix::SparseMatrix(const Device& device, Scalar type, const CompressedRows& rows)
    : column_count_(rows.column_count) {
  if (type != Scalar::f32 && type != Scalar::f64) {
    reject(fmt::format("a sparse matrix holds f32 or f64, not {}", name(type)));
  }
  check(rows);
  row_starts_ = upload(device, rows.row_starts);
  columns_ = upload(device, rows.columns);
  values_ = type == Scalar::f64 ? upload(device, rows.values)
                                : upload(device, std::vector<float>(rows.values.begin(), rows.values.end()));
}

void SparseMatrix::operator()(const View& x, const View& product) const {
  const auto check_vector = [&](const View& vector, std::string_view role, std::int64_t length) {
    if (length_of(vector, role) == length && vector.element_type() == values_.element_type()) return;
    reject(fmt::format("{} must hold {} cells of {}, not {} of {}", role, length, to_string(values_.element_type()),
                       vector.cell_count(), to_string(vector.element_type())));
  };
  check_vector(x, "x", columns());
  check_vector(product, "the product", rows());
  reject_overlap(x, product, "x and the product");
  launch("multiply_rows", {row_starts_, columns_, values_, x, product}, {}, multiply_rows);
}

}  // namespace raddle
