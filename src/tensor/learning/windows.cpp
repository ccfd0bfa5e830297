// Convolution and pooling. The windows are a view, which a product multiplies or a reduction combines.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/learning/precision.h"

namespace raddle::tensor {
namespace {

/// Before those of space.
constexpr int leading_axes = 2;

Sizes space_of(const Tensor& x) { return {x.shape().begin() + leading_axes, x.shape().end()}; }

Sizes joined(Sizes first, const Sizes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Axes last_axes(std::size_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), -static_cast<int>(count));
  return axes;
}

/// Each has an entry for every axis of space.
struct Windows {
  Sizes size;
  Sizes stride;
  Sizes dilation;
  Widths padding;

  [[nodiscard]] std::int64_t span(std::size_t axis) const { return ((size[axis] - 1) * dilation[axis]) + 1; }

  /// With axes for the batch, the channel, the place of a window and the place within it.
  [[nodiscard]] Tensor of(const Tensor& x, const Number& fill) const {
    Widths widths(leading_axes);
    widths.insert(widths.end(), padding.begin(), padding.end());
    const Tensor padded = pad(x, widths, fill);
    Sizes shape = padded.shape();
    Sizes strides = row_major_strides(shape);
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
      const std::size_t own = leading_axes + axis;
      shape[own] = ((shape[own] - span(axis)) / stride[axis]) + 1;
      shape.push_back(size[axis]);
      strides.push_back(size[axis] > 1 ? strides[own] * dilation[axis] : 0);
      strides[own] *= shape[own] > 1 ? stride[axis] : 0;
    }
    return as_strided(padded, shape, strides);
  }
};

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

Windows windows_for(const Tensor& x, const Sizes& size, const Sliding& sliding, const Sizes& default_stride) {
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

Tensor correlate(const Tensor& x, const Tensor& weight, const Windows& windows, std::int64_t groups);

/// With `stride - 1` zeros after each element.
Tensor spread_out(const Tensor& x, const Sizes& stride) {
  Sizes apart(x.shape().begin(), x.shape().begin() + leading_axes);
  Sizes merged = apart;
  Widths widths(leading_axes);
  for (std::size_t axis = 0; const std::int64_t extent : space_of(x)) {
    apart.insert(apart.end(), {extent, 1});
    widths.insert(widths.end(), {{0, 0}, {0, stride[axis] - 1}});
    merged.push_back(extent * stride[axis++]);
  }
  return reshape(pad(reshape(x, apart), widths), merged);
}

/// Each element of the input gathers from the windows that it was in, which is one more correlation.
Tensor gradient_of_input(const Tensor& seed, const Tensor& weight, const Sizes& space, Windows windows,
                         std::int64_t groups) {
  const Tensor spread = spread_out(seed, windows.stride);
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const std::int64_t width = windows.padding[axis][0];
    windows.padding[axis] = {windows.span(axis) - 1 - width, space[axis] + width - spread.shape()[leading_axes + axis]};
    windows.stride[axis] = 1;
  }
  const std::int64_t outputs = weight.shape()[0] / groups;
  const std::int64_t inputs = weight.shape()[1];
  const Tensor flipped = flip(conjugated(weight), last_axes(space.size()));
  const Tensor swapped = moveaxis(reshape(flipped, joined({groups, outputs, inputs}, windows.size)), {1}, {2});
  return correlate(spread, reshape(swapped, joined({groups * inputs, outputs}, windows.size)), windows, groups);
}

/// With axes for the batch, the group, a channel with a place in the window, and the place of the window.
Tensor columns_of(const Tensor& patches, std::size_t axes_of_space, std::int64_t groups) {
  const Sizes& shape = patches.shape();
  const auto window = shape.end() - static_cast<std::ptrdiff_t>(axes_of_space);
  Axes after_channels(axes_of_space);
  std::iota(after_channels.begin(), after_channels.end(), leading_axes);
  return reshape(moveaxis(patches, last_axes(axes_of_space), after_channels),
                 {shape[0], groups, shape[1] / groups * count_of({window, shape.end()}),
                  count_of({shape.begin() + leading_axes, window})});
}

Tensor gradient_of_weight(const Tensor& seed, const Tensor& columns) {
  const Sizes& shape = columns.shape();
  const auto [batch, groups, depth, places] = std::array{shape[0], shape[1], shape[2], shape[3]};
  const std::int64_t outputs = seed.shape()[1] / groups;
  const Tensor left = reshape(moveaxis(conjugated(columns), {0}, {2}), {groups, depth, batch * places});
  const Tensor right = permute_dims(reshape(seed, {batch, groups, outputs, places}), {1, 0, 3, 2});
  return matrix_transpose(matmul(left, reshape(right, {groups, batch * places, outputs})));
}

Tensor correlate(const Tensor& x, const Tensor& weight, const Windows& windows, std::int64_t groups) {
  const Tensor patches = windows.of(snapshot(x), 0);
  const Tensor columns = columns_of(patches, windows.size.size(), groups);
  const std::int64_t outputs = weight.shape()[0];
  Sizes shape(patches.shape().begin(), patches.shape().begin() + x.rank());
  shape[1] = outputs;
  const Tensor value = reshape(matmul(reshape(weight, {groups, outputs / groups, columns.shape()[2]}), columns), shape);
  const auto by_input = [=, weight = snapshot(weight), space = space_of(x)](const Tensor& seed, const Tensor& /*y*/) {
    return gradient_of_input(seed, weight, space, windows, groups);
  };
  const auto by_weight = [columns, shape = weight.shape()](const Tensor& seed, const Tensor& /*y*/) {
    return reshape(gradient_of_weight(seed, columns), shape);
  };
  return custom_gradient(value, {{x, by_input}, {weight, by_weight}});
}

Number lowest(Type type) {
  if (is_float(type.scalar)) return -HUGE_VAL;
  return is_signed_integer(type.scalar) ? Number(INT64_MIN >> (64 - bit_width(type.scalar))) : Number(false);
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias, const Sliding& sliding,
            std::int64_t groups) {
  if (groups < 1) reject(fmt::format("a convolution cannot have {} groups", groups));
  if (x.rank() <= leading_axes || weight.rank() != x.rank() || weight.shape()[0] % groups != 0 ||
      x.shape()[1] % groups != 0 || x.shape()[1] / groups != weight.shape()[1]) {
    reject(fmt::format(
        "cannot convolve shape {} with a weight of shape {}{}; they must be (batch, inputs, space...) "
        "and (outputs, inputs of a group, window...)",
        to_string(x.shape()), to_string(weight.shape()), groups > 1 ? fmt::format(" in {} groups", groups) : ""));
  }
  if (bias && bias->shape() != Sizes{weight.shape()[0]}) {
    reject(fmt::format("a bias of shape {} does not match a weight of shape {}", to_string(bias->shape()),
                       to_string(weight.shape())));
  }
  const Type type = result_type(x.type(), weight.type());
  const Windows windows = windows_for(x, space_of(weight), sliding, {1});
  const Tensor y = correlate(astype(x, type), astype(weight, type), windows, groups);
  return bias ? y + reshape(*bias, joined(bias->shape(), Sizes(windows.size.size(), 1))) : y;
}

Tensor max_pool(const Tensor& x, const Sizes& window, const Sliding& sliding) {
  const Windows windows = windows_for(x, window, sliding, window);
  return max(windows.of(x, lowest(x.type())), {last_axes(windows.size.size())});
}

Tensor avg_pool(const Tensor& x, const Sizes& window, const Sliding& sliding) {
  const Windows windows = windows_for(x, window, sliding, window);
  return mean(windows.of(x, 0), {last_axes(windows.size.size())});
}

}  // namespace raddle::tensor
