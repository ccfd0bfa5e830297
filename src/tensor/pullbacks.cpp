// How a gradient passes back through each kind of node.
#include <algorithm>

#include "tensor/trail.h"

namespace raddle::tensor {
namespace {

using Kind = Node::Kind;

Tensor flat(const NodePtr& node) { return Graph::tensor(node, {node->size}); }
Tensor shaped(const NodePtr& node, Sizes shape) { return Graph::tensor(node, std::move(shape)); }

/// Later elements move `distance` places towards the start of the axis, or earlier ones away if it is negative.
Tensor shifted(const Tensor& x, int axis, std::int64_t distance, int fill) {
  Widths widths(x.rank());
  widths[axis] = {-distance, distance};
  return pad(x, widths, fill);
}

void add_at(Gradient& total, std::int64_t size, const Tensor& numbers, const Tensor& terms) {
  const Tensor base = total ? *total : full(terms.device(), {size}, 0, terms.type());
  total = scatter_sum(base, numbers, terms);
}

/// Elements that belong at `offset + i * strides[0] + j * strides[1]...` of a source.
struct Placed {
  Tensor values;
  Sizes strides;
  std::int64_t offset;
};

/// Without the padding and the broadcast axes, and with positive strides from the greatest down.
Placed normalised(const Move& move, const Tensor& seed) {
  Tensor values = Graph::reshaped(seed, move.shape);
  std::int64_t offset = move.offset;
  Axes repeated;
  Axes order;
  for (int axis = 0; axis < values.rank(); ++axis) {
    if (move.padding) {
      const std::int64_t start = move.padding->start[axis];
      values = slice(values, axis, {start, start + move.padding->extents[axis]});
    }
    const std::int64_t extent = values.shape()[axis];
    (extent > 1 && move.strides[axis] != 0 ? order : repeated).push_back(axis);
    if (move.strides[axis] >= 0) continue;
    values = flip(values, Axes{axis});
    offset += (extent - 1) * move.strides[axis];
  }
  std::ranges::sort(order, std::greater(), [&](int axis) { return std::abs(move.strides[axis]); });
  Sizes shape;
  Sizes strides;
  for (const int axis : order) {
    shape.push_back(values.shape()[axis]);
    strides.push_back(std::abs(move.strides[axis]));
  }
  if (count_of(shape) < values.size()) values = sum(values, {repeated, true});
  order.insert(order.end(), repeated.begin(), repeated.end());
  return {Graph::reshaped(permute_dims(values, order), shape), strides, offset};
}

/// If the source has a shape in which the values are a box, that box with zeros around it.
std::optional<Tensor> padded_to(std::int64_t size, const Placed& placed) {
  Sizes shape = placed.values.shape();
  Sizes strides = placed.strides;
  shape.push_back(1);
  strides.push_back(1);
  Widths widths;
  for (std::size_t axis = 0; axis < shape.size(); size = strides[axis++]) {
    const std::int64_t before = placed.offset % size / strides[axis];
    const std::int64_t after = (size / strides[axis]) - before - shape[axis];
    if (size % strides[axis] != 0 || after < 0) return std::nullopt;
    widths.push_back({before, after});
  }
  return pad(Graph::reshaped(placed.values, shape), widths);
}

/// Most views are undone by another, which fuses. Windows that overlap need a scatter, and so does a small part, since
/// a loop over the rows of a tensor must not make a whole gradient for each.
void pull_back_view(const Node& view, const Tensor& seed, Gradient& total) {
  constexpr int most_padding = 4;
  const std::int64_t size = view.operands[0]->size;
  const Placed placed = normalised(*view.move, seed);
  if (most_padding * placed.values.size() >= size) {
    if (const std::optional<Tensor> whole = padded_to(size, placed)) return accumulate(total, *whole);
  }
  const Tensor all = iota(seed.device(), {size}, number_type(size));
  add_at(total, size, as_strided(all, placed.values.shape(), placed.strides, placed.offset), placed.values);
}

Tensor pull_back_reduction(const NodePtr& node, const Tensor& seed) {
  const Sizes shape{node->size, node->operands[0]->size / node->size};
  const Tensor column = Graph::reshaped(seed, {node->size, 1});
  if (node->op == Op::add) return broadcast_to(column, shape);
  const Tensor rows = shaped(node->operands[0], shape);
  if (node->op == Op::multiply) {
    // The product of the others, with no division, since any may be zero.
    const auto before = [](const Tensor& x) { return shifted(cumulative_prod(x, 1), 1, -1, 1); };
    return column * conjugated(before(rows) * flip(before(flip(rows, Axes{1})), Axes{1}));
  }
  const Tensor wins = (rows == shaped(node, {node->size, 1})) | isnan(rows);
  return where(wins, column / sum(wins, {Axes{1}, true}, seed.type()), 0);
}

Tensor pull_back_product(const Node& node, int operand, const Tensor& seed) {
  const auto [batches, rows, columns, depth] = node.product;
  const Sizes other_shape = operand == 0 ? Sizes{batches, depth, columns} : Sizes{batches, rows, depth};
  const Tensor other = matrix_transpose(conjugated(shaped(node.operands[1 - operand], other_shape)));
  const Tensor own = Graph::reshaped(seed, {batches, rows, columns});
  const Tensor& left = operand == 0 ? own : other;
  const Tensor& right = operand == 0 ? other : own;
  // A transposed operand gets a transposed gradient, so that its source's is made row by row.
  const Node& wanted = *node.operands[operand];
  const Lock lock(node.engine.mutex);
  if (wanted.kind != Kind::view || wanted.move->strides.empty() || wanted.move->strides.back() <= 1) {
    return matmul(left, right);
  }
  return matrix_transpose(matmul(matrix_transpose(right), matrix_transpose(left)));
}

Tensor pull_back_scatter(const NodePtr& node, int operand, const Tensor& seed) {
  const Tensor numbers = flat(node->operands[1]);
  if (node->op == Op::add) return operand == 0 ? seed : gather(seed, numbers);
  const Device& device = seed.device();
  if (operand == 0) {
    const Tensor zeros = full(device, numbers.shape(), 0, seed.type());
    return derive(Kind::scatter, node->op, seed.type(), seed.shape(), {seed, numbers, zeros});
  }
  const Tensor places = maximum(numbers, 0);
  Tensor stays = numbers >= 0;
  const Lock lock(node->engine.mutex);
  if (!are_distinct(*node->operands[1])) {
    // Of the values for one place, the gradient goes to one that is equal to what stayed there.
    const Tensor values = flat(node->operands[2]);
    const Tensor own = iota(device, numbers.shape(), number_type(numbers.size()));
    const Tensor claims = where((gather(flat(node), places) == values) | isnan(values), numbers, -1);
    const Tensor nobody = full(device, seed.shape(), -1, own.type());
    stays = gather(derive(Kind::scatter, Op::select, own.type(), seed.shape(), {nobody, claims, own}), places) == own;
  }
  return where(stays, gather(seed, places), 0);
}

}  // namespace

void pull_back(const NodePtr& node, int operand, const Tensor& seed, Gradient& total) {
  switch (node->kind) {
    case Kind::map: {
      Tensors operands;
      for (const NodePtr& each : node->operands) operands.push_back(flat(each));
      if (const Gradient share = pull_back_map(node->op, operands, flat(node), operand, seed))
        accumulate(total, *share);
      return;
    }
    case Kind::view:
      return pull_back_view(*node, seed, total);
    case Kind::reduce:
      return accumulate(total, pull_back_reduction(node, seed));
    case Kind::product:
      return accumulate(total, pull_back_product(*node, operand, seed));
    case Kind::gather:
      return add_at(total, node->operands[0]->size, flat(node->operands[1]), seed);
    case Kind::scatter:
      return accumulate(total, pull_back_scatter(node, operand, seed));
    default:
      reject("a step of this function has no derivative; give it one with `custom_gradient`");
  }
}

Tensor with_scan_gradient(const Tensor& result, const Tensor& x, bool multiplies) {
  const auto gradient = [multiplies, x = snapshot(x)](const Tensor& seed, const Tensor& totals) {
    if (!multiplies) return flip(cumulative_sum(flip(seed, Axes{1}), 1), Axes{1});
    // Solves `later[i] = seed[i] + x[i + 1] * later[i + 1]` by doubling, with no division, since any may be zero.
    Tensor later = seed;
    Tensor factors = shifted(conjugated(x), 1, 1, 0);
    for (std::int64_t distance = 1; distance < x.shape()[1]; distance *= 2) {
      later = later + (factors * shifted(later, 1, distance, 0));
      factors = factors * shifted(factors, 1, distance, 0);
    }
    return later * shifted(conjugated(totals), 1, -1, 1);
  };
  return custom_gradient(result, {{x, gradient}});
}

}  // namespace raddle::tensor
