#include <fmt/core.h>

#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

[[noreturn]] void reject_product(const Tensor& a, const Tensor& b) {
  reject(fmt::format("cannot multiply shapes {} and {}", to_string(a.shape()), to_string(b.shape())));
}

Sizes joined(Sizes shape, std::initializer_list<std::int64_t> more) {
  shape.insert(shape.end(), more);
  return shape;
}

/// With the named axes last or first, as a matrix. Adds the extents of the others to `shape`.
Tensor as_matrix(const Tensor& x, const Axes& axes, bool come_last, Sizes& shape) {
  const std::vector<bool> is_named = checked_axes(axes, x.rank(), x);
  Axes order;
  Sizes extents{1, 1};
  for (int axis = 0; axis < x.rank(); ++axis) {
    extents[is_named[axis] == come_last ? 1 : 0] *= x.shape()[axis];
    if (is_named[axis]) continue;
    order.push_back(axis);
    shape.push_back(x.shape()[axis]);
  }
  order.insert(come_last ? order.end() : order.begin(), axes.begin(), axes.end());
  return reshape(permute_dims(x, order), extents);
}

Tensor sum_of_products(const Tensor& a, const Tensor& b, int axis) {
  const Type type = result_type(a.type(), b.type());
  const Tensor terms = astype(a, widened(type)) * astype(b, widened(type));
  return astype(sum(terms, {Axes{axis}}, terms.type()), type);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) reject_product(a, b);
  const Sizes left = a.rank() == 1 ? Sizes{1, a.size()} : a.shape();
  const Sizes right = b.rank() == 1 ? Sizes{b.size(), 1} : b.shape();
  const std::int64_t rows = left[left.size() - 2];
  const std::int64_t depth = left.back();
  const std::int64_t columns = right.back();
  if (right[right.size() - 2] != depth) reject_product(a, b);
  for (std::size_t back = 3; back <= std::min(left.size(), right.size()); ++back) {
    const auto [least, most] = std::minmax(left[left.size() - back], right[right.size() - back]);
    if (least != most && least != 1 && most != 1) reject_product(a, b);
  }
  const Sizes batch = broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  Sizes shape = batch;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(columns);
  check_shape(shape);
  const Type type = result_type(a.type(), b.type());
  if (depth == 0) return full(a.device(), shape, 0, type);

  // One matrix on the right makes the left a single tall one.
  const bool is_stacked = count_of({right.begin(), right.end() - 2}) == 1;
  const std::int64_t batches = count_of(batch);
  const std::int64_t height = is_stacked ? batches * rows : rows;
  // With a vector, no element of the matrix is used twice, so it is a plain reduction.
  if (height == 1 || columns == 1) {
    return reshape(sum_of_products(expand_dims(reshape(a, left), {-1}), expand_dims(reshape(b, right), {-3}), -2),
                   shape);
  }
  const Tensor first = fitted(Graph::reshaped(a, left), a, type, joined(batch, {rows, depth}));
  const Tensor second =
      fitted(Graph::reshaped(b, right), b, type, is_stacked ? right : joined(batch, {depth, columns}));
  const Lock lock(Graph::variable(a).engine.mutex);
  NodePtr node =
      make_node(Node::Kind::product, Op::add, type, count_of(shape), {Graph::node(first), Graph::node(second)});
  node->product = {is_stacked ? 1 : batches, height, columns, depth};
  return Graph::tensor(std::move(node), std::move(shape));
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& axes_of_a, const Axes& axes_of_b) {
  if (axes_of_a.size() != axes_of_b.size()) reject_product(a, b);
  for (std::size_t k = 0; k < axes_of_a.size(); ++k) {
    if (a.shape()[checked_axis(axes_of_a[k], a)] != b.shape()[checked_axis(axes_of_b[k], b)]) reject_product(a, b);
  }
  Sizes shape;
  const Tensor left = as_matrix(a, axes_of_a, true, shape);
  const Tensor right = as_matrix(b, axes_of_b, false, shape);
  return reshape(matmul(left, right), shape);
}

Tensor vecdot(const Tensor& a, const Tensor& b, int axis) {
  const Tensor left = moveaxis(a, {axis}, {-1});
  const Tensor right = moveaxis(b, {axis}, {-1});
  if (left.shape().back() != right.shape().back()) reject_product(a, b);
  return sum_of_products(a.type().is_complex ? conj(left) : left, right, -1);
}

}  // namespace raddle::tensor
