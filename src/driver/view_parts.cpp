// Views of part of a view, and of several as one.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "driver/quantised_part.h"
#include "driver/reject.h"
#include "driver/sparse_tree.h"
#include "driver/view_state.h"

namespace raddle {
namespace {

using driver::reject;

/// The same cells, to be changed and then finished.
View::State draft(const View::State& view) {
  return {view.device,   view.buffer, view.address,   view.element, view.layout,
          view.writable, view.member, view.component, view.annex};
}

View::State sliced(const View::State& whole, std::int64_t start, std::int64_t length, int axis, std::int64_t step) {
  driver::refuse_virtual(whole, "be sliced outside a kernel");
  if (axis < 0 || axis >= whole.rank()) {
    throw Error(ErrorKind::index, fmt::format("axis {} is out of range for an array of rank {}", axis, whole.rank()));
  }
  if (step == 0) reject("a slice cannot have a step of 0");
  if (length < 0) reject(fmt::format("a slice cannot have a length of {}", length));
  const Layout::Axis& along = whole.layout.axes[axis];
  if (along.digits.size() > 1) reject("an axis that is laid out in blocks can be sliced only inside a kernel");
  const std::int64_t end = along.origin + along.extent();
  const bool starts_inside = start >= along.origin && (start < end || (start == end && length == 0));
  if (!starts_inside || (length > 0 && length - 1 > (step > 0 ? end - 1 - start : along.origin - start) / step)) {
    throw Error(ErrorKind::index, fmt::format("{} cells from index {} leave the range [{}, {}) of axis {}", length,
                                              start, along.origin, end, axis));
  }
  View::State part = draft(whole);
  const std::int64_t stride = along.digits.front().stride;
  part.address += (start - along.origin) * stride * byte_size(whole.element.scalar);
  part.layout.axes[axis].digits = {{length, length > 1 ? stride * step : stride}};
  for (Layout::Axis& each : part.layout.axes) each.origin = 0;
  return part;
}

}  // namespace

View View::slice(std::int64_t start, std::int64_t length, int axis, std::int64_t step) const {
  return State::finish(sliced(state(), start, length, axis, step));
}

View View::select(std::int64_t index, int axis) const {
  State part = sliced(state(), index, 1, axis, 1);
  part.layout.axes.erase(part.layout.axes.begin() + axis);
  return State::finish(std::move(part));
}

View View::component(int number) const {
  const State& whole = state();
  if (number < 0 || number >= whole.element.shape.size()) {
    throw Error(ErrorKind::index, fmt::format("{} has no component {}", to_string(whole.element), number));
  }
  if (whole.element.shape.rank == 0) return *this;
  if (is_sparse()) return driver::sparse_component(*this, number);
  if (is_virtual()) return driver::quantised_component(*this, number);
  const std::int64_t offset = Layout{{whole.layout.axes.back()}}.offset(std::array<std::int64_t, 1>{number});
  State part = draft(whole);
  part.address += offset * byte_size(whole.element.scalar);
  part.element.shape = {};
  part.layout.axes.pop_back();
  part.component = number;
  return State::finish(std::move(part));
}

std::optional<View> View::join(std::span<const View> components, const Shape& shape) {
  if (components.empty() || std::ssize(components) != shape.size()) {
    reject(fmt::format("the element has {} components, not {}", shape.size(), components.size()));
  }
  const View& first = components.front();
  for (const View& component : components) {
    if (component.element_type() != ValueType{first.element_type().scalar} || component.extents() != first.extents() ||
        component.origins() != first.origins()) {
      reject("the components of a field must be scalars of one type, with the same shape and offset");
    }
  }
  if (std::ranges::any_of(components, &View::is_sparse)) return driver::join_sparse(components, shape);
  if (std::ranges::any_of(components, &View::is_virtual)) return driver::join_quantised(components, shape);
  const auto offset = [&](int number) {
    const auto bytes = static_cast<std::int64_t>(components[number].state().address - first.state().address);
    return bytes / byte_size(first.element_type().scalar);
  };
  const std::int64_t column_stride = shape.columns > 1 ? offset(1) : 1;
  const std::int64_t row_stride = shape.rows > 1 ? offset(shape.columns) : 1;

  State whole = draft(first.state());
  for (int number = 0; number < shape.size(); ++number) {
    const State& component = components[number].state();
    const std::int64_t expected = (number / shape.columns * row_stride) + (number % shape.columns * column_stride);
    if (component.buffer != whole.buffer || component.layout != whole.layout || offset(number) != expected) return {};
    whole.writable = whole.writable && component.writable;
  }
  if (shape.rank > 0) whole.layout.axes.push_back({.digits = {{shape.rows, row_stride}}});
  if (shape.rank > 1) whole.layout.axes.back().digits.push_back({shape.columns, column_stride});
  whole.element.shape = shape;
  whole.member = State::several_members;
  whole.component = State::all_components;
  return State::finish(std::move(whole));
}

}  // namespace raddle
