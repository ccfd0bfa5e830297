#include "tensor/graph.h"

#include <fmt/core.h>

#include <algorithm>

namespace raddle::tensor {
namespace {

/// A loop that never reads its results must not hold ever more nodes and buffers.
constexpr int max_depth = 1024;
constexpr int max_moves = 64;
constexpr std::size_t max_rank = 64;
constexpr std::int64_t max_size = std::int64_t{1} << 52;

NodePtr seen_through(NodePtr node, const std::shared_ptr<const Move>& move) {
  return move ? make_view(seen_through(std::move(node), move->inner), move) : node;
}

/// The strides that give the move's elements another shape, if there are such.
std::optional<Sizes> restride(const Move& move, const Sizes& shape) {
  Sizes strides(shape.size());
  std::size_t old = move.shape.size();
  std::int64_t left = 1;  // Of a run of old axes that follow on from each other.
  std::int64_t stride = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      if (move.shape[--old] == 1) continue;
      if (left > 1 && move.strides[old] != stride * left) return std::nullopt;
      if (left == 1) stride = move.strides[old];
      left *= move.shape[old];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

bool is_identity(const Move& move, std::int64_t source_size) {
  std::int64_t packed = 1;
  for (std::size_t axis = move.shape.size(); axis-- > 0; packed *= move.shape[axis]) {
    if (move.shape[axis] > 1 && move.strides[axis] != packed) return false;
  }
  return !move.padding && packed == source_size;
}

std::shared_ptr<const Move> padded_with(const std::shared_ptr<const Move>& move, const Element& fill) {
  if (!move) return nullptr;
  auto changed = std::make_shared<Move>(*move);
  if (changed->padding) changed->padding->fill = fill;
  changed->inner = padded_with(move->inner, fill);
  return changed;
}

}  // namespace

NodePtr Graph::node(const Tensor& x) {
  const Lock lock(x.variable_->engine.mutex);
  return seen_through(x.variable_->node(), x.move_);
}

Tensor Graph::tensor(NodePtr node, Sizes shape) {
  auto variable = std::make_shared<Variable>(std::move(node));
  const Lock lock(variable->engine.mutex);
  if (variable->node()->depth >= max_depth) variable->engine.realise(variable->node());
  return {std::move(variable), nullptr, std::move(shape)};
}

Move Graph::move_of(const Tensor& x) {
  if (x.move_ && !x.move_->padding) {
    Move move = *x.move_;
    if (move.shape == x.shape_) return move;
    if (std::optional<Sizes> strides = restride(move, x.shape_)) {
      move.shape = x.shape_;
      move.strides = std::move(*strides);
      return move;
    }
  }
  Move move{.shape = x.shape_, .strides = row_major_strides(x.shape_), .inner = x.move_};
  if (x.rank() > 0) move.row = std::max<std::int64_t>(move.strides[0], 1);
  return move;
}

Tensor Graph::moved(const Tensor& x, Move move) {
  Sizes shape = move.shape;
  if (count_of(shape) == 0) return full(x.device(), shape, 0, x.type());
  if (is_identity(move, move.inner ? count_of(move.inner->shape) : x.variable_->size)) {
    return {x.variable_, move.inner, std::move(shape)};
  }
  int moves = 0;
  for (const Move* step = &move; step != nullptr; step = step->inner.get()) ++moves;
  Tensor result(x.variable_, std::make_shared<const Move>(std::move(move)), shape);
  return moves < max_moves ? result : tensor(node(result), std::move(shape));
}

Tensor Graph::numbers_of(const Tensor& x) {
  const Scalar type = number_type(x.variable_->size);
  return {iota(x.device(), {x.variable_->size}, type).variable_, padded_with(x.move_, element_of(-1, type)), x.shape_};
}

Tensor derive(Node::Kind kind, Op op, Type type, Sizes shape, std::initializer_list<Tensor> operands) {
  const Lock lock(Graph::variable(*operands.begin()).engine.mutex);
  std::vector<NodePtr> nodes(operands.size());
  std::ranges::transform(operands, nodes.begin(), Graph::node);
  NodePtr node = make_node(kind, op, type, count_of(shape), std::move(nodes));
  return Graph::tensor(std::move(node), std::move(shape));
}

Tensor call(Routine routine, Type type, Sizes shape, std::initializer_list<Tensor> operands) {
  const Lock lock(Graph::variable(*operands.begin()).engine.mutex);
  std::vector<NodePtr> nodes(operands.size());
  std::ranges::transform(operands, nodes.begin(), Graph::node);
  NodePtr node = make_node(Node::Kind::call, Op::cast, type, count_of(shape), std::move(nodes));
  node->routine = std::make_shared<const Routine>(std::move(routine));
  return Graph::tensor(std::move(node), std::move(shape));
}

Tensor iota(const Device& device, const Sizes& shape, Scalar type) {
  check_shape(shape);
  return Graph::tensor(make_leaf(device, Node::Kind::iota, type, count_of(shape)), shape);
}

Tensor fitted(const Operand& value, const Tensor& like, Type type, const Sizes& shape) {
  const Tensor* const tensor = value.tensor();
  return tensor != nullptr ? broadcast_to(astype(*tensor, type), shape)
                           : full(like.device(), shape, value.number(), type);
}

void reject(const std::string& message, ErrorKind kind) { throw Error(kind, message); }

int checked_axis(int axis, int rank, const Tensor& x) {
  if (axis < -rank || axis >= rank) {
    reject(fmt::format("axis {} is out of range for shape {}", axis, to_string(x.shape())), ErrorKind::index);
  }
  return axis < 0 ? axis + rank : axis;
}

std::vector<bool> checked_axes(const Axes& axes, int rank, const Tensor& x) {
  std::vector<bool> is_named(rank);
  for (const int axis : axes) {
    const int place = checked_axis(axis, rank, x);
    if (is_named[place]) reject(fmt::format("axis {} of shape {} is named twice", place, to_string(x.shape())));
    is_named[place] = true;
  }
  return is_named;
}

void check_shape(const Sizes& shape) {
  if (shape.size() > max_rank) reject(fmt::format("a tensor has at most {} axes, not {}", max_rank, shape.size()));
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) reject(fmt::format("shape {} has a negative extent", to_string(shape)));
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) || count > max_size) {
      reject(fmt::format("shape {} has more than 2^52 elements", to_string(shape)));
    }
  }
}

std::string describe(const Tensor& x) {
  return fmt::format("a tensor of {} with shape {}", to_string(x.type()), to_string(x.shape()));
}

Scalar default_float(const Device& device) { return device.options().default_float; }

}  // namespace raddle::tensor
