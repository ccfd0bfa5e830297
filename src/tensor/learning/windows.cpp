#include "tensor/learning/windows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace raddle::tensor {
namespace {

Sizes for_each_axis(const Sizes& given, std::size_t count, std::int64_t least, std::string_view name) {
  constexpr std::int64_t most = INT32_MAX;
  if (given.size() != 1 && given.size() != count) {
    reject(fmt::format("{} {} does not suit {} axes of space", name, to_string(given), count));
  }
  if (std::ranges::any_of(given, [&](std::int64_t number) { return number < least || number > most; })) {
    reject(fmt::format("{} {} must be from {} to {}", name, to_string(given), least, most));
  }
  return given.size() == count ? given : Sizes(count, given[0]);
}

Number lowest(Type type) {
  if (is_float(type.scalar)) return -HUGE_VAL;
  return is_signed_integer(type.scalar) ? Number(INT64_MIN >> (64 - bit_width(type.scalar))) : Number(false);
}

}  // namespace

Axes last_axes(std::size_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), -static_cast<int>(count));
  return axes;
}

Windows Windows::over(const Tensor& x, const Sizes& size, const Sliding& sliding, const Sizes& default_stride) {
  if (x.rank() <= leading_axes) {
    reject(fmt::format("shape {} needs axes for the batch, channels and space", to_string(x.shape())));
  }
  const Sizes space = space_of(x);
  const std::size_t count = space.size();
  const auto or_else = [](const Sizes& given, const Sizes& otherwise) { return given.empty() ? otherwise : given; };
  Windows windows{for_each_axis(size, count, 1, "window"),
                  for_each_axis(or_else(sliding.stride, default_stride), count, 1, "stride"),
                  for_each_axis(or_else(sliding.dilation, {1}), count, 1, "dilation"),
                  {}};
  for (const std::int64_t width : for_each_axis(or_else(sliding.padding, {0}), count, 0, "padding")) {
    const std::size_t axis = windows.padding.size();
    if (windows.span(axis) > space[axis] + (2 * width)) {
      reject(fmt::format("a window of {} does not fit in shape {}", to_string(windows.size), to_string(x.shape())));
    }
    windows.padding.push_back({width, width});
  }
  return windows;
}

Sizes Windows::counts(const Sizes& space) const {
  Sizes counts(space.size());
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    counts[axis] = ((padding[axis][0] + space[axis] + padding[axis][1] - span(axis)) / stride[axis]) + 1;
  }
  return counts;
}

Tensor Windows::of(const Tensor& x, const Number& fill) const {
  Widths widths(leading_axes);
  widths.insert(widths.end(), padding.begin(), padding.end());
  const Tensor padded = pad(x, widths, fill);
  Sizes shape = padded.shape();
  Sizes strides = row_major_strides(shape);
  std::ranges::copy(counts(space_of(x)), shape.begin() + leading_axes);
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const std::size_t own = leading_axes + axis;
    shape.push_back(size[axis]);
    strides.push_back(size[axis] > 1 ? strides[own] * dilation[axis] : 0);
    strides[own] *= shape[own] > 1 ? stride[axis] : 0;
  }
  return as_strided(padded, shape, strides);
}

Tensor max_pool(const Tensor& x, const Sizes& window, const Sliding& sliding) {
  const Windows windows = Windows::over(x, window, sliding, window);
  return max(windows.of(x, lowest(x.type())), {last_axes(windows.size.size())});
}

Tensor avg_pool(const Tensor& x, const Sizes& window, const Sliding& sliding) {
  const Windows windows = Windows::over(x, window, sliding, window);
  return mean(windows.of(x, 0), {last_axes(windows.size.size())});
}

}  // namespace raddle::tensor
