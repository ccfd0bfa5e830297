#include "tensor/node.h"

#include <algorithm>
#include <numeric>

#include "driver/observer.h"
#include "raddle/driver/no_derivative.h"
#include "tensor/engine.h"

namespace raddle::tensor {

int cost_of(Op op) {
  static constexpr int listed[] = {
#define RADDLE_TENSOR_UNARY(name, domain, result, cost) cost,
#define RADDLE_TENSOR_BINARY(name, domain, result, cost) cost,
#include "raddle/tensor/operations.def"
  };
  if (op < Op::cast) return listed[static_cast<int>(op)];
  return op == Op::uniform || op == Op::normal ? 50 : 1;
}

std::array<std::int64_t, 2> Move::reach() const {
  std::array ends{offset, offset};
  const Sizes& extents = padding ? padding->extents : shape;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    ends[strides[axis] < 0 ? 0 : 1] += (extents[axis] - 1) * strides[axis];
  }
  return ends;
}

Node::~Node() {
  if (is_pooled) engine.pool.give(std::move(cells));
  // A long chain would overflow the stack if each node freed the next.
  std::vector<NodePtr> orphans = std::move(operands);
  while (!orphans.empty()) {
    const NodePtr orphan = std::move(orphans.back());
    orphans.pop_back();
    if (orphan.use_count() > 1) continue;
    std::ranges::move(orphan->operands, std::back_inserter(orphans));
    orphan->operands.clear();
  }
}

void Node::drop_graph() {
  if (keeps_graph) return;
  kind = Kind::buffer;
  operands.clear();
  move.reset();
  routine.reset();
}

struct LostDerivative {
  std::weak_ptr<driver::Observer> follower;
  View field;
};

void note_operand(Node& node, const Node& operand) {
  if (operand.is_shared) {
    driver::refuse_in_recording(node.device.state(), "compute a tensor from memory that kernels share; use a kernel");
    driver::announce_read(operand.cells);
  }
  if (!is_float(node.type.scalar) || node.lost) return;
  if (const auto follower = operand.is_shared ? driver::follower_of(operand.cells) : nullptr) {
    node.lost = std::make_shared<const LostDerivative>(LostDerivative{follower, operand.cells});
  } else if (operand.lost && driver::is_open(operand.lost->follower)) {
    node.lost = operand.lost;
  }
}

void refuse_lost_derivative(const Node& node) {
  if (!node.lost || !driver::is_open(node.lost->follower)) return;
  refuse_derivative(node.lost->field, "a tensor that is computed from the cells",
                    "compute it in a kernel, or use `stop_gradient` if a constant is meant");
}

bool are_distinct(const Node& numbers) {
  if (numbers.kind != Node::Kind::view) return numbers.kind == Node::Kind::iota;
  const Move& move = *numbers.move;
  const Sizes& extents = move.padding ? move.padding->extents : move.shape;
  std::vector<int> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::abs(move.strides[axis]); });
  for (std::int64_t reach = 0; const int axis : order) {
    if (extents[axis] > 1 && std::abs(move.strides[axis]) <= reach) return false;
    reach += (extents[axis] - 1) * std::abs(move.strides[axis]);
  }
  return are_distinct(*numbers.operands[0]);
}

NodePtr make_leaf(const Device& device, Node::Kind kind, Type type, std::int64_t size) {
  return std::make_shared<Node>(device, Engine::of(device), size == 0 ? Node::Kind::constant : kind, type, size);
}

NodePtr make_constant(const Node& neighbour, Type type, std::int64_t size, const Element& value) {
  auto node = std::make_shared<Node>(neighbour.device, neighbour.engine, Node::Kind::constant, type, size);
  node->value = value;
  return node;
}

NodePtr make_node(Node::Kind kind, Op op, Type type, std::int64_t size, std::vector<NodePtr> operands) {
  const Node& first = *operands.front();
  if (size == 0) return make_constant(first, type, 0, {});
  auto node = std::make_shared<Node>(first.device, first.engine, kind, type, size);
  node->op = op;
  for (const NodePtr& operand : operands) {
    check_same_device(operand->device, node->device);
    node->keeps_graph |= operand->keeps_graph && is_float(type.scalar);
    note_operand(*node, *operand);
    node->depth = std::max(node->depth, operand->depth + 1);
  }
  node->operands = std::move(operands);
  if (node->keeps_graph) node->engine.trail.push_back({node, nullptr});
  return node;
}

NodePtr make_view(NodePtr source, const std::shared_ptr<const Move>& move) {
  const std::int64_t size = count_of(move->shape);
  const Type type = source->type;
  if (move->padding && count_of(move->padding->extents) == 0) {
    return make_constant(*source, type, size, move->padding->fill);
  }
  if (source->kind == Node::Kind::constant && !move->padding && !source->keeps_graph && !source->is_shared) {
    return make_constant(*source, type, size, source->value);
  }
  std::vector<NodePtr> operands;
  operands.push_back(std::move(source));
  if (move->padding) operands.push_back(make_constant(*operands[0], type, size, move->padding->fill));
  NodePtr node = make_node(Node::Kind::view, Op::cast, type, size, std::move(operands));
  if (size > 0) node->move = move;
  return node;
}

std::int64_t count_of(const Sizes& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

Sizes row_major_strides(const Sizes& shape) {
  Sizes strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace raddle::tensor
