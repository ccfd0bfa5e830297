// Tensors to and from memory.
#include "raddle/tensor/tensor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/components.h"
#include "driver/route.h"
#include "driver/view_state.h"
#include "raddle/tensor/gradients.h"
#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

/// Other cells of the same buffer. Strides and the offset from the lowest address count elements.
View view_within(View::State state, Type type, const Sizes& shape, const Sizes& strides, std::int64_t offset) {
  Layout layout;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    layout.axes.push_back({.digits = {{shape[axis], strides[axis] * (type.is_complex ? 2 : 1)}}});
  }
  add_component_axis(layout, type.value_type().shape);
  state.address = state.low + (offset * type.bytes());
  state.element = type.value_type();
  state.layout = std::move(layout);
  state.digit_slots.clear();
  state.needs_wide_indices = false;
  return View::State::finish(std::move(state));
}

Tensor tensor_of(const View& cells) {
  const View::State& view = cells.state();
  if (!view.device) reject("a tensor cannot keep borrowed memory; copy it, or wrap it as the device's");
  driver::refuse_virtual(view, "be viewed as a tensor; copy it to a dense one");
  const auto [scalar, element] = view.element;
  const Type type(scalar, element.is_complex);
  const int parts = type.is_complex ? 2 : 1;
  Sizes shape = cells.extents();
  if (element.rank > 0 && !type.is_complex) shape.push_back(element.rows);
  if (element.rank > 1) shape.push_back(element.columns);
  if (count_of(shape) == 0) return full(*view.device, shape, 0, type);

  // An axis for each digit of the layout.
  Sizes extents;
  Sizes strides;
  bool is_packed = !type.is_complex || view.layout.axes.back().digits[0].stride == 1;
  for (const Layout::Axis& axis : std::span(view.layout.axes).first(view.layout.axes.size() + 1 - parts)) {
    for (const auto& [extent, stride] : axis.digits) {
      is_packed = is_packed && (extent == 1 || stride % parts == 0);
      extents.push_back(extent);
      strides.push_back(stride / parts);
    }
  }
  if (!is_packed) reject("a tensor cannot view complex numbers that are not a whole number of elements apart");
  const auto elements_in = [&](runtime::Address bytes) { return static_cast<std::int64_t>(bytes) / type.bytes(); };
  const std::int64_t span = elements_in(view.high - view.low);
  NodePtr leaf = make_leaf(*view.device, Node::Kind::buffer, type, span);
  leaf->cells = view_within(view, type, {span}, {1}, 0);
  const Tensor whole = Graph::tensor(std::move(leaf), {span});
  Variable& variable = Graph::variable(whole);
  const Lock lock(variable.engine.mutex);
  variable.engine.share(variable);
  return reshape(as_strided(whole, extents, strides, elements_in(view.address - view.low)), shape);
}

Tensor tensor_of(const Device& device, Type type, Sizes shape, const void* elements) {
  check_shape(shape);
  if (type.is_complex && type != complex64 && type != complex128) reject("a complex number's parts are f32 or f64");
  NodePtr leaf = make_leaf(device, Node::Kind::buffer, type, count_of(shape));
  if (leaf->size > 0) {
    const driver::Bypass bypass;
    leaf->cells = leaf->engine.pool.take(type, leaf->size);
    leaf->is_pooled = true;
    runtime::wrap_wait([&] { leaf->cells.copy_from(elements); });
  }
  return Graph::tensor(std::move(leaf), std::move(shape));
}

}  // namespace

Tensor::Tensor(std::shared_ptr<Variable> variable, std::shared_ptr<const Move> move, Sizes shape)
    : variable_(std::move(variable)), move_(std::move(move)), shape_(std::move(shape)) {}

Tensor::Tensor(const View& cells) : Tensor(tensor_of(cells)) {}

Tensor::Tensor(const Device& device, Type type, Sizes shape, const void* elements)
    : Tensor(tensor_of(device, type, std::move(shape), elements)) {}

Sizes Tensor::holding(Sizes shape, std::size_t count) {
  check_shape(shape);
  if (std::cmp_not_equal(count_of(shape), count)) {
    reject(fmt::format("{} elements do not make shape {}", count, to_string(shape)));
  }
  return shape;
}

const Device& Tensor::device() const { return variable_->device; }
Type Tensor::type() const { return variable_->type; }
std::int64_t Tensor::size() const { return count_of(shape_); }

bool Tensor::is_realised() const {
  const Lock lock(variable_->engine.mutex);
  return variable_->node()->is_realised();
}

void Tensor::copy_to(void* host) const {
  if (size() == 0) return;
  driver::refuse_in_recording(device().state(), "read a tensor from the host; read it after the replay");
  const Lock lock(variable_->engine.mutex);
  const auto read = [&](const View& cells) { variable_->engine.mutex.do_long_work([&] { cells.copy_to(host); }); };
  if (move_ && is_realised()) {
    if (const Move move = Graph::move_of(*this); !move.inner) {
      const View part = view_within(variable_->node()->cells.state(), type(), shape_, move.strides, move.offset);
      if (part.state().contiguous) return read(part);
    }
  }
  const NodePtr node = Graph::node(*this);
  variable_->engine.realise(node);
  read(node->cells);
}

void Tensor::copy_to(void* host, Type type) const { astype(*this, type).copy_to(host); }

Number Tensor::item() const {
  if (size() != 1) reject(fmt::format("only a tensor with one element is a number, not {}", describe(*this)));
  std::array<std::byte, 16> bytes{};
  copy_to(bytes.data());
  const Scalar scalar = type().scalar;
  const auto part = [&](std::size_t number) { return read_bits(scalar, bytes.data() + (number * byte_size(scalar))); };
  if (type().is_complex)
    return {Number::Kind::complex, bits_to_double(scalar, part(0)), bits_to_double(scalar, part(1))};
  if (is_float(scalar)) return bits_to_double(scalar, part(0));
  if (scalar == Scalar::u1) return part(0) != 0;
  return is_signed_integer(scalar) ? Number(static_cast<std::int64_t>(part(0))) : Number(part(0));
}

View Tensor::view() const {
  if (size() == 0) return View::allocate(device(), type().value_type(), shape_);
  const Lock lock(variable_->engine.mutex);
  if (variable_->node()->keeps_graph) {
    reject(
        "a gradient cannot follow this tensor into a kernel or another library; use `kernel_function` (in C++, "
        "`apply_kernels`), or `stop_gradient`");
  }
  refuse_lost_derivative(*variable_->node());
  const Move move = Graph::move_of(*this);
  if (move.inner) {
    View::State state = copy(*this).view().state();
    state.writable = false;
    return View(std::make_shared<const View::State>(std::move(state)));
  }
  variable_->engine.share(*variable_);
  View::State state = variable_->node()->cells.state();
  state.device = device();  // The pool's views do not keep it alive.
  for (int axis = 0; axis < rank(); ++axis) state.writable &= move.strides[axis] != 0 || shape_[axis] == 1;
  return view_within(std::move(state), type(), shape_, move.strides, move.offset);
}

View Tensor::lend() const {
  View cells = view();
  const Lock lock(variable_->engine.mutex);
  variable_->engine.before_write(&cells.state());
  return cells;
}

Tensor to_device(const Tensor& x, const Device& device) {
  if (x.device() == device) return x;
  if (is_tracked(x)) reject("a gradient cannot follow a tensor to another device; use `stop_gradient`");
  std::vector<std::byte> elements(x.size() * x.type().bytes());
  x.copy_to(elements.data());
  return {device, x.type(), x.shape(), elements.data()};
}

void realise(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) return;
  Engine& engine = Graph::variable(tensors.front()).engine;
  const Lock lock(engine.mutex);
  std::vector<Node*> roots;
  roots.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    check_same_device(tensor.device(), tensors.front().device());
    roots.push_back(Graph::variable(tensor).node().get());
  }
  engine.realise(roots);
}

Statistics statistics(const Device& device) {
  Engine& engine = Engine::of(device);
  const Lock lock(engine.mutex);
  return {engine.launches, engine.schedules_made, engine.pool.allocations(), engine.pool.spare_bytes()};
}

void release_memory(const Device& device) { Engine::of(device).pool.release(); }

}  // namespace raddle::tensor
