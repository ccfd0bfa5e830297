// An assignment is a scatter, to the numbers that the target's view gives its elements. It is as lazy as anything else,
// and happens in place if nothing else holds the old value. Only memory that kernels share is written at once.
#include <fmt/core.h>

#include <algorithm>

#include "driver/observer.h"
#include "driver/view_state.h"
#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

using Kind = Node::Kind;

/// NumPy lets a value have extra axes in front, if each has one element.
Tensor value_for(const Operand& value, const Tensor& target, const Sizes& shape) {
  const Tensor* const tensor = value.tensor();
  if (tensor == nullptr) return fitted(value, target, target.type(), shape);
  check_same_device(tensor->device(), target.device());
  Sizes own = tensor->shape();
  while (own.size() > shape.size() && own.front() == 1) own.erase(own.begin());
  const auto fits = [](std::int64_t extent, std::int64_t wanted) { return extent == 1 || extent == wanted; };
  if (own.size() > shape.size() || !std::equal(own.rbegin(), own.rend(), shape.rbegin(), fits)) {
    reject(fmt::format("cannot assign shape {} to shape {}", to_string(tensor->shape()), to_string(shape)));
  }
  return fitted(Graph::reshaped(*tensor, std::move(own)), target, target.type(), shape);
}

bool is_same_view(const Move* a, const Move* b) {
  for (; a != nullptr && b != nullptr; a = a->inner.get(), b = b->inner.get()) {
    if (a->shape != b->shape || a->strides != b->strides || a->offset != b->offset || a->padding != b->padding) break;
  }
  return a == nullptr && b == nullptr;
}

void write_shared(Variable& variable, Op op, NodePtr numbers, NodePtr values) {
  Engine& engine = variable.engine;
  const View cells = variable.node()->cells;
  if (!cells.is_writable()) reject("the tensor's memory is read-only");
  if (values->keeps_graph) {
    reject("a gradient cannot follow a value into memory that kernels share; assign to a copy, or use `stop_gradient`");
  }
  driver::refuse_in_recording(variable.device.state(), "assign to a tensor that shares memory with kernels");
  if (driver::is_observed(variable.device)) {
    reject("an assignment to a tensor that shares memory with kernels cannot be differentiated; use a kernel");
  }
  for (NodePtr* const operand : {&numbers, &values}) {
    NodePtr& node = *operand;
    if (!engine.reads(*node, cells.state())) continue;
    if (node->is_shared) node = make_node(Kind::map, Op::cast, node->type, node->size, {node});
    engine.realise(node);
  }
  engine.before_write(&cells.state());
  // Nothing else holds this leaf, so the scatter works in its cells.
  std::vector<NodePtr> operands{make_leaf(variable.device, Kind::buffer, variable.type, variable.size),
                                std::move(numbers), std::move(values)};
  operands[0]->cells = cells;
  engine.realise(make_node(Kind::scatter, op, variable.type, variable.size, std::move(operands)));
}

}  // namespace

void Graph::write(const Tensor& target, const Tensor& numbers, const Operand& value) {
  Op op = Op::cast;
  for (const Move* move = target.move_.get(); move != nullptr; move = move->inner.get()) {
    const Sizes& extents = move->padding ? move->padding->extents : move->shape;
    if (move->padding) op = Op::select;
    if (count_of(extents) == 0) break;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (move->strides[axis] == 0 && extents[axis] > 1) reject("cannot assign to a tensor that was broadcast");
    }
  }
  Variable& variable = *target.variable_;
  const Lock lock(variable.engine.mutex);
  NodePtr values = node(value_for(value, target, numbers.shape()));
  if (values->size == 0 || variable.size == 0) return;
  if (variable.is_shared) return write_shared(variable, op, node(numbers), std::move(values));
  // As in `x[i] += 1`: computing a few values first is cheaper than copying all that they are read from.
  const bool is_read = variable.node().use_count() > 1 && !variable.node()->keeps_graph;
  if (is_read && !values->operands.empty() && 2 * values->size <= variable.size) variable.engine.realise(values);
  NodePtr scatter =
      make_node(Kind::scatter, op, variable.type, variable.size, {variable.node(), node(numbers), std::move(values)});
  variable.set(scatter);
  tensor(std::move(scatter), {variable.size});  // This realises a chain that has grown too long.
}

void Tensor::assign(const Operand& value) const {
  const Tensor* const source = value.tensor();
  // Python's `x[i] += 1` ends by assigning the view to itself.
  if (source != nullptr && source->variable_ == variable_ && source->shape_ == shape_ &&
      is_same_view(source->move_.get(), move_.get())) {
    return;
  }
  const Lock lock(variable_->engine.mutex);
  if (move_ || variable_->is_shared) return Graph::write(*this, Graph::numbers_of(*this), value);
  variable_->set(Graph::node(value_for(value, *this, shape_)));
}

void update(const Tensor& x, const Tensor& result) {
  const auto kind_of = [](Type type) {
    return type.is_complex ? 3 : is_float(type.scalar) ? 2 : type == Scalar::u1 ? 0 : 1;
  };
  if (result.shape() != x.shape()) {
    reject(fmt::format("cannot update shape {} in place with a result of shape {}", to_string(x.shape()),
                       to_string(result.shape())));
  }
  if (kind_of(result.type()) > kind_of(x.type())) {
    reject(fmt::format("cannot update {} in place with a result of {}", to_string(x.type()), to_string(result.type())),
           ErrorKind::type);
  }
  x.assign(result);
}

}  // namespace raddle::tensor
