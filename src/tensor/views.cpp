#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tensor/graph.h"

namespace raddle::tensor {

Tensor reshape(const Tensor& x, Sizes shape) {
  const Sizes asked = shape;
  const auto free = std::ranges::find(shape, -1);
  if (free != shape.end()) *free = 1;
  const bool is_sound = std::ranges::all_of(shape, [](std::int64_t extent) { return extent >= 0; });
  if (is_sound) check_shape(shape);
  const bool is_ambiguous = free != shape.end() && count_of(shape) == 0;
  if (is_sound && free != shape.end() && !is_ambiguous) *free = x.size() / count_of(shape);
  if (!is_sound || is_ambiguous || count_of(shape) != x.size()) {
    reject(fmt::format("cannot reshape {} to {}", to_string(x.shape()), to_string(asked)));
  }
  return Graph::reshaped(x, std::move(shape));
}

Tensor permute_dims(const Tensor& x, const Axes& axes) {
  if (std::ssize(axes) != x.rank()) {
    reject(fmt::format("axes ({}) do not permute shape {}", fmt::join(axes, ", "), to_string(x.shape())));
  }
  checked_axes(axes, x.rank(), x);
  Move move = Graph::move_of(x);
  const Sizes strides = move.strides;
  for (int place = 0; place < x.rank(); ++place) {
    const int axis = checked_axis(axes[place], x);
    move.shape[place] = x.shape()[axis];
    move.strides[place] = strides[axis];
  }
  return Graph::moved(x, std::move(move));
}

Tensor matrix_transpose(const Tensor& x) {
  if (x.rank() < 2) reject(fmt::format("a matrix needs two axes, but the shape is {}", to_string(x.shape())));
  return moveaxis(x, {-1}, {-2});
}

Tensor moveaxis(const Tensor& x, const Axes& from, const Axes& to) {
  if (from.size() != to.size()) reject(fmt::format("cannot move {} axes to {} places", from.size(), to.size()));
  const std::vector<bool> is_moved = checked_axes(from, x.rank(), x);
  const std::vector<bool> is_taken = checked_axes(to, x.rank(), x);
  Axes axes(x.rank());
  for (std::size_t k = 0; k < from.size(); ++k) axes[checked_axis(to[k], x)] = from[k];
  for (int place = 0, next = 0; place < x.rank(); ++place) {
    if (is_taken[place]) continue;
    while (is_moved[next]) ++next;
    axes[place] = next++;
  }
  return permute_dims(x, axes);
}

Tensor expand_dims(const Tensor& x, const Axes& axes) {
  Sizes shape;
  auto extent = x.shape().begin();
  for (const bool is_new : checked_axes(axes, x.rank() + static_cast<int>(axes.size()), x)) {
    shape.push_back(is_new ? 1 : *extent++);
  }
  return reshape(x, std::move(shape));
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const std::vector<bool> is_dropped = checked_axes(axes, x.rank(), x);
  Sizes shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!is_dropped[axis]) {
      shape.push_back(x.shape()[axis]);
    } else if (x.shape()[axis] != 1) {
      reject(fmt::format("cannot squeeze axis {} of shape {}", axis, to_string(x.shape())));
    }
  }
  return Graph::reshaped(x, std::move(shape));
}

Sizes broadcast_shapes(const Sizes& a, const Sizes& b) {
  if (a == b) return a;
  Sizes shape = a.size() > b.size() ? a : b;
  const Sizes& other = a.size() > b.size() ? b : a;
  auto extent = shape.end() - std::ssize(other);
  for (const std::int64_t own : other) {
    if (own != *extent && own != 1 && *extent != 1) {
      reject(fmt::format("shapes {} and {} cannot be broadcast together", to_string(a), to_string(b)));
    }
    if (own != 1) *extent = own;
    ++extent;
  }
  check_shape(shape);
  return shape;
}

Tensor broadcast_to(const Tensor& x, const Sizes& shape) {
  if (shape == x.shape()) return x;
  check_shape(shape);
  const auto fits = [](std::int64_t extent, std::int64_t wanted) { return extent == 1 || extent == wanted; };
  if (x.rank() > std::ssize(shape) || !std::equal(x.shape().rbegin(), x.shape().rend(), shape.rbegin(), fits)) {
    reject(fmt::format("cannot broadcast shape {} to {}", to_string(x.shape()), to_string(shape)));
  }
  Move move = Graph::move_of(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] == 1) move.strides[axis] = 0;
  }
  move.strides.insert(move.strides.begin(), shape.size() - x.rank(), 0);
  move.shape = shape;
  return Graph::moved(x, std::move(move));
}

Tensor slice(const Tensor& x, int axis, const Slice& range) {
  axis = checked_axis(axis, x);
  if (range.step == 0) reject("a slice's step cannot be 0");
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t step = std::clamp(range.step, -extent - 1, extent + 1);
  const std::int64_t first = step > 0 ? 0 : -1;
  const std::int64_t last = extent + first;
  const auto place = [&](std::optional<std::int64_t> bound, std::int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + extent : *bound, first, last) : otherwise;
  };
  const std::int64_t start = place(range.start, step > 0 ? first : last);
  const std::int64_t stop = place(range.stop, step > 0 ? last : first);
  const std::int64_t length = std::max<std::int64_t>((stop - start + step + (step > 0 ? -1 : 1)) / step, 0);
  if (length == extent && step > 0) return x;
  Move move = Graph::move_of(x);
  move.offset += start * move.strides[axis];
  if (length > 1) move.strides[axis] *= step;
  move.shape[axis] = length;
  return Graph::moved(x, std::move(move));
}

Tensor flip(const Tensor& x, const std::optional<Axes>& axes) {
  const std::vector<bool> is_flipped = axes ? checked_axes(*axes, x.rank(), x) : std::vector(x.rank(), true);
  Tensor result = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_flipped[axis]) result = slice(result, axis, {.step = -1});
  }
  return result;
}

Tensor pad(const Tensor& x, const Widths& widths, const Number& value) {
  if (std::ssize(widths) != x.rank()) {
    reject(fmt::format("shape {} needs {} pairs of widths, not {}", to_string(x.shape()), x.rank(), widths.size()));
  }
  Move move = Graph::move_of(x);
  Move::Padding padding{.fill = element_of(value, x.type())};
  for (int axis = 0; axis < x.rank(); ++axis) {
    constexpr std::int64_t limit = std::int64_t{1} << 60;
    const std::int64_t before = std::clamp(widths[axis][0], -limit, limit);
    const std::int64_t after = std::clamp(widths[axis][1], -limit, limit);
    const std::int64_t extent = x.shape()[axis];
    move.shape[axis] = before + extent + after;
    if (move.shape[axis] < 0) {
      reject(
          fmt::format("cannot crop {} elements from axis {} of shape {}", -before - after, axis, to_string(x.shape())));
    }
    const std::int64_t first = std::clamp<std::int64_t>(-before, 0, extent);
    move.offset += first * move.strides[axis];
    padding.start.push_back(std::max<std::int64_t>(before, 0));
    padding.extents.push_back(std::clamp(extent + after, first, extent) - first);
  }
  check_shape(move.shape);
  if (padding.extents != move.shape) move.padding = std::move(padding);
  return Graph::moved(x, std::move(move));
}

Tensor as_strided(const Tensor& x, Sizes shape, Sizes strides, std::int64_t offset) {
  check_shape(shape);
  if (strides.size() != shape.size()) {
    reject(fmt::format("shape {} does not match strides {}", to_string(shape), to_string(strides)));
  }
  std::array<long double, 2> reach{static_cast<long double>(offset), static_cast<long double>(offset)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
    reach[strides[axis] < 0 ? 0 : 1] += static_cast<long double>(shape[axis] - 1) * strides[axis];
  }
  if (count_of(shape) > 0 && (reach[0] < 0 || reach[1] >= x.size())) {
    reject(fmt::format("shape {} with strides {} and offset {} reaches outside shape {}", to_string(shape),
                       to_string(strides), offset, to_string(x.shape())));
  }
  Move move = Graph::move_of(flat(x));
  const std::int64_t unit = move.strides[0];
  for (std::int64_t& stride : strides) stride *= unit;
  move.offset += offset * unit;
  move.shape = std::move(shape);
  move.strides = std::move(strides);
  return Graph::moved(x, std::move(move));
}

}  // namespace raddle::tensor
