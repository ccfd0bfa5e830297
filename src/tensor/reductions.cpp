#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "tensor/graph.h"
#include "tensor/machine.h"

namespace raddle::tensor {
namespace {

/// A tensor as a matrix, with a row for each element of the reduction's result.
struct Rows {
  Rows(const Tensor& x, const Over& over) : matrix(x) {
    const std::vector<bool> is_reduced =
        over.axes ? checked_axes(*over.axes, x.rank(), x) : std::vector(x.rank(), true);
    const Sizes strides = Graph::move_of(x).strides;
    std::int64_t least_stride = INT64_MAX;
    Axes order;
    Axes reduced;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const std::int64_t extent = x.shape()[axis];
      (is_reduced[axis] ? reduced : order).push_back(axis);
      (is_reduced[axis] ? length : count) *= extent;
      if (over.keep || !is_reduced[axis]) shape.push_back(is_reduced[axis] ? 1 : extent);
      if (extent == 1 || strides[axis] == 0 || std::abs(strides[axis]) > least_stride) continue;
      least_stride = std::abs(strides[axis]);
      are_interleaved = !is_reduced[axis];
    }
    order.insert(order.end(), reduced.begin(), reduced.end());
    matrix = Graph::reshaped(std::ranges::is_sorted(order) ? x : permute_dims(x, order), {count, length});
  }

  Tensor matrix;
  Sizes shape;  ///< Of the result.
  std::int64_t count = 1;
  std::int64_t length = 1;
  bool are_interleaved = false;  ///< Whether neighbours in memory belong to different rows.
};

Tensor reduce_last(Op op, const Tensor& x) {
  return derive(Node::Kind::reduce, op, x.type(), {x.shape().begin(), x.shape().end() - 1}, {x});
}

/// Into what pieces to cut each row first, if it is too long for one thread or one team; otherwise 0.
std::int64_t piece_length(const Machine& machine, std::int64_t count, std::int64_t length, bool are_interleaved) {
  if (!are_interleaved) return length > (count < machine.enough_rows ? 1 << 15 : 1 << 20) ? 1 << 13 : 0;
  if (machine.is_gpu) {
    constexpr std::int64_t enough_threads = 1 << 17;
    if (length <= 512 || count >= enough_threads) return 0;
    return std::clamp<std::int64_t>(std::bit_floor(static_cast<Bits>(count * length / enough_threads)), 32, 256);
  }
  // A processor can follow only so many streams through memory.
  if (count * length <= 1 << 18) return 0;
  const std::int64_t piece = count >= 256 ? 16 : 256;
  return length > 2 * piece ? piece : 0;
}

Tensor reduce_rows(Op op, const Tensor& matrix, bool are_interleaved) {
  const std::int64_t count = matrix.shape()[0];
  const std::int64_t length = matrix.shape()[1];
  are_interleaved = are_interleaved && count >= 8;
  const std::int64_t piece = piece_length(Machine(matrix.device()), count, length, are_interleaved);
  if (piece == 0) return reduce_last(op, matrix);
  const std::int64_t whole = length / piece * piece;
  const Tensor pieces = reshape(slice(matrix, 1, {0, whole}), {count, whole / piece, piece});
  const Tensor partial =
      are_interleaved ? matrix_transpose(reduce_last(op, permute_dims(pieces, {1, 0, 2}))) : reduce_last(op, pieces);
  Tensor total = reduce_rows(op, partial, are_interleaved);
  if (whole == length) return total;
  return derive(Node::Kind::map, op, matrix.type(), {count}, {total, reduce_last(op, slice(matrix, 1, {whole}))});
}

/// Narrow types are combined in 32 bits.
Tensor reduce(Op op, const Rows& rows, Type type) {
  const Tensor& x = rows.matrix;
  if (rows.length == 0) return full(x.device(), rows.shape, op == Op::multiply || op == Op::minimum, type);
  if (rows.length == 1) return Graph::reshaped(copy(astype(x, type)), rows.shape);
  const Type wide = is_float(type.scalar) ? widened(type) : bit_width(type.scalar) < 32 ? Scalar::i32 : type;
  const Tensor total = reduce_rows(op, astype(astype(x, type), wide), rows.are_interleaved);
  return Graph::reshaped(astype(total, type), rows.shape);
}

Rows ordered_rows(const Tensor& x, const Over& over, std::string_view name) {
  if (x.type().is_complex)
    reject(fmt::format("`{}` takes real numbers, not {}", name, to_string(x.type())), ErrorKind::type);
  Rows rows(x, over);
  if (rows.length == 0) reject(fmt::format("`{}` needs elements, but the shape is {}", name, to_string(x.shape())));
  return rows;
}

Tensor place_of_extreme(Op op, Rows rows) {
  const Tensor x = rows.matrix;
  const Sizes shape = std::exchange(rows.shape, {rows.count, 1});
  const Tensor is_extreme = (x == reduce(op, rows, x.type())) | isnan(x);
  rows.matrix = where(is_extreme, iota(x.device(), {rows.length}, number_type(rows.length)), rows.length);
  return Graph::reshaped(astype(reduce(Op::minimum, rows, rows.matrix.type()), Scalar::i64), shape);
}

Type floating(const Tensor& x) { return is_float(x.type().scalar) ? x.type() : default_float(x.device()); }

Tensor wide_variance(const Tensor& x, const Over& over, double correction) {
  const Tensor wide = astype(x, widened(floating(x)));
  const Tensor deviation = wide - mean(wide, {over.axes, true});
  const Tensor squares = x.type().is_complex ? square(real(deviation)) + square(imag(deviation)) : square(deviation);
  const Rows rows(squares, over);
  return reduce(Op::add, rows, squares.type()) / std::max(static_cast<double>(rows.length) - correction, 0.0);
}

}  // namespace

Type type_of_sum(Type type) {
  if (is_float(type.scalar)) return type;
  return is_integer(type.scalar) && !is_signed_integer(type.scalar) ? Scalar::u64 : Scalar::i64;
}

Tensor sum(const Tensor& x, const Over& over, std::optional<Type> type) {
  return reduce(Op::add, {x, over}, type.value_or(type_of_sum(x.type())));
}

Tensor prod(const Tensor& x, const Over& over, std::optional<Type> type) {
  return reduce(Op::multiply, {x, over}, type.value_or(type_of_sum(x.type())));
}

Tensor max(const Tensor& x, const Over& over) { return reduce(Op::maximum, ordered_rows(x, over, "max"), x.type()); }
Tensor min(const Tensor& x, const Over& over) { return reduce(Op::minimum, ordered_rows(x, over, "min"), x.type()); }
Tensor any(const Tensor& x, const Over& over) { return reduce(Op::maximum, {x, over}, Scalar::u1); }
Tensor all(const Tensor& x, const Over& over) { return reduce(Op::minimum, {x, over}, Scalar::u1); }
Tensor count_nonzero(const Tensor& x, const Over& over) { return sum(astype(x, Scalar::u1), over); }
Tensor argmax(const Tensor& x, const Over& over) {
  return place_of_extreme(Op::maximum, ordered_rows(x, over, "argmax"));
}
Tensor argmin(const Tensor& x, const Over& over) {
  return place_of_extreme(Op::minimum, ordered_rows(x, over, "argmin"));
}

Tensor mean(const Tensor& x, const Over& over) {
  const Rows rows(x, over);
  return astype(reduce(Op::add, rows, widened(floating(x))) / rows.length, floating(x));
}

Tensor variance(const Tensor& x, const Over& over, double correction) {
  return astype(wide_variance(x, over, correction), floating(x).scalar);
}

Tensor standard_deviation(const Tensor& x, const Over& over, double correction) {
  return astype(sqrt(wide_variance(x, over, correction)), floating(x).scalar);
}

}  // namespace raddle::tensor
