#include "lang/indices.h"

#include <fmt/core.h>

#include <algorithm>

#include "lang/context.h"
#include "raddle/lang/report.h"

namespace raddle::lang {

Scalar subscript_type(std::span<const Expr> indices, Scalar usual, Bounds bounds) {
  const auto is_wide = [](const Expr& index) { return promote(index.scalar(), Scalar::i32) != Scalar::i32; };
  return bounds != Bounds::unchecked && std::ranges::any_of(indices, is_wide) ? Scalar::i64 : usual;
}

ir::Values flatten_indices(std::span<const Expr> indices, Scalar type) {
  ir::Builder& out = Context::current().builder;
  ir::Values flat;
  for (const Expr& index : indices) {
    if (is_float(index.scalar()) || index.shape().columns > 1) {
      fail(ErrorKind::type,
           fmt::format("an index must be an integer or a vector of integers, not {}", to_string(index.type())));
    }
    for (const ir::Value component : index.components()) flat.push_back(out.convert(component, type));
  }
  return flat;
}

ir::Value component_number(const ValueType& type, std::span<const Expr> indices) {
  const auto [rank, rows, columns, is_complex] = type.shape;
  if (rank == 0 || is_complex)
    fail(ErrorKind::type, fmt::format("{} is a scalar, and cannot be indexed", to_string(type)));
  const Context& context = Context::current();
  ir::Values flat = flatten_indices(indices, subscript_type(indices, Scalar::i32, context.settings.bounds));
  const bool is_column = flat.size() == 1 && columns == 1;
  if (std::ssize(flat) != rank && !is_column) {
    fail(ErrorKind::index,
         fmt::format("{} takes {} {}, not {}", to_string(type), rank, rank == 1 ? "index" : "indices", flat.size()));
  }
  ir::Builder& out = context.builder;
  for (std::size_t axis = 0; axis < flat.size(); ++axis) {
    const int last = (axis == 0 ? rows : columns) - 1;
    const ir::Interval range = out.range(flat[axis]);
    if (range.low == range.high && range.low < 0) {
      fail(ErrorKind::syntax,
           fmt::format("index {} is negative; in a kernel it does not count from the end", range.low));
    }
    if (range.low == range.high && !range.within({0, last})) {
      fail(ErrorKind::index, fmt::format("index {} is out of range for {}", range.low, to_string(type)));
    }
    if (context.settings.bounds == Bounds::unchecked) continue;
    const ir::Value nearest = out.apply(Opcode::max, out.apply(Opcode::min, flat[axis], last), 0);
    if (context.settings.bounds == Bounds::checked) {
      check(context.wrap(out.apply(Opcode::eq, {nearest, flat[axis]})), ErrorKind::assertion,
            std::array{Piece{"index ", context.wrap(flat[axis])}, Piece{" is out of range for " + to_string(type)}});
    }
    flat[axis] = out.convert(nearest, Scalar::i32);
  }
  return is_column ? flat[0] : out.apply(Opcode::add, {out.apply(Opcode::mul, flat[0], columns), flat[1]});
}

Expr gather_line(const ValueType& matrix, int axis, const Expr& index,
                 const std::function<Expr(std::span<const Expr>)>& element) {
  if (matrix.shape.rank != 2) fail(ErrorKind::type, fmt::format("{} has no rows or columns", to_string(matrix)));
  const int length = axis == 0 ? matrix.shape.columns : matrix.shape.rows;
  std::vector<Expr> parts;
  for (int k = 0; k < length; ++k) {
    const Expr position = integer(Scalar::i32, k);
    parts.push_back(element(axis == 0 ? std::array{index, position} : std::array{position, index}));
  }
  return compose(Shape::vector(length), parts);
}

}  // namespace raddle::lang
