// A convolution is the product of its weights with a matrix of windows, and each of its gradients is another.
//
// If the stride is 1, the images of each channel are first laid end to end in one line, where neighbouring rows share
// their padding. A row of the matrix is then a stretch of a line, so the product divides no index, tests no bound and
// reads whole vectors. The windows that start in padding are computed too, and cropped.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "tensor/learning/bias.h"
#include "tensor/learning/windows.h"

namespace raddle::tensor {
namespace {

Sizes joined(Sizes first, const Sizes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The weight that takes gradients from the outputs to the inputs.
Tensor reversed(const Tensor& weight, std::int64_t groups) {
  const Sizes window = space_of(weight);
  const std::int64_t outputs = weight.shape()[0] / groups;
  const std::int64_t inputs = weight.shape()[1];
  const Tensor flipped = flip(conjugated(weight), last_axes(window.size()));
  const Tensor swapped = moveaxis(reshape(flipped, joined({groups, outputs, inputs}, window)), {1}, {2});
  return reshape(swapped, joined({groups * inputs, outputs}, window));
}

/// A matrix for each group, with a row for each output.
Tensor rows_of(const Tensor& weight, std::int64_t groups) {
  return reshape(weight, {groups, weight.shape()[0] / groups, weight.shape()[1] * count_of(space_of(weight))});
}

class Lines {
 public:
  Lines(const Tensor& x, Windows windows, std::int64_t groups)
      : windows_(std::move(windows)),
        groups_(groups),
        batch_(x.shape()[0]),
        space_(space_of(x)),
        counts_(windows_.counts(space_)) {
    for (std::size_t axis = 0; axis < space_.size(); ++axis) {
      const auto [before, after] = windows_.padding[axis];
      const std::int64_t unshared = std::max<std::int64_t>(after - std::max<std::int64_t>(before, 0), 0);
      pitch_.push_back(std::max(before + space_[axis] + unshared, counts_[axis]));
      start_.push_back(before);
    }
    check_shape(pitch_);
    steps_ = row_major_strides(pitch_);
    for (std::size_t axis = 0; axis < space_.size(); ++axis) {
      steps_[axis] *= windows_.size[axis] > 1 ? windows_.dilation[axis] : 0;
      reach_ += (windows_.size[axis] - 1) * steps_[axis];
    }
    margin_ = (reach_ + count_of(pitch_) - 1) / count_of(pitch_);
  }

  /// Whether at least half of the windows are wanted.
  [[nodiscard]] bool is_thrifty() const { return count_of(pitch_) <= 2 * count_of(counts_); }

  [[nodiscard]] Tensor correlate(const Tensor& x, const Tensor& weight) const {
    const Tensor columns = columns_of(laid_out(x, start_, 0), 0);
    Tensor value = images_in(matmul(rows_of(weight, groups_), columns), Sizes(space_.size()), counts_);
    if (!is_tracked(value)) return value;
    const auto pullback = [*this, columns, weight = snapshot(weight)](const auto& seeds, const Tensors& /*outputs*/) {
      return gradients(seeds[0].value(), columns, weight);
    };
    return with_rule({value}, {x, weight}, pullback).front();
  }

 private:
  [[nodiscard]] std::int64_t length() const { return batch_ * count_of(pitch_); }

  /// By the input and by the weight.
  [[nodiscard]] std::vector<Gradient> gradients(const Tensor& seed, const Tensor& columns, const Tensor& weight) const {
    const Tensor lines = laid_out(seed, Sizes(space_.size()), margin_);
    const std::int64_t first = margin_ * count_of(pitch_);
    const Tensor by_input = matmul(rows_of(reversed(weight, groups_), groups_), columns_of(lines, first - reach_));
    const Tensor own = reshape(slice(lines, 1, {first, first + length()}), {groups_, -1, length()});
    return {images_in(by_input, start_, space_), matrix_transpose(matmul(conjugated(columns), matrix_transpose(own)))};
  }

  /// A line for each channel, with some blank images before the first. A product stores it, since it is no view.
  [[nodiscard]] Tensor laid_out(const Tensor& x, const Sizes& start, std::int64_t blanks) const {
    Widths widths{{0, 0}, {blanks, margin_}};
    for (std::size_t axis = 0; const std::int64_t extent : space_of(x)) {
      widths.push_back({start[axis], pitch_[axis] - start[axis] - extent});
      ++axis;
    }
    const Tensor padded = pad(moveaxis(x, {1}, {0}), widths);
    return derive(Node::Kind::map, Op::cast, x.type(), {x.shape()[1], padded.size() / x.shape()[1]}, {padded});
  }

  [[nodiscard]] Tensor images_in(const Tensor& lines, const Sizes& start, const Sizes& space) const {
    Widths widths(leading_axes);
    for (std::size_t axis = 0; axis < space.size(); ++axis) {
      widths.push_back({-start[axis], start[axis] + space[axis] - pitch_[axis]});
    }
    return moveaxis(pad(reshape(lines, joined({-1, batch_}, pitch_)), widths), {0}, {1});
  }

  /// A matrix for each group, with a column for each window.
  [[nodiscard]] Tensor columns_of(const Tensor& lines, std::int64_t first) const {
    const Sizes shape = joined(joined({lines.shape()[0]}, windows_.size), {length()});
    const Sizes strides = joined(joined({lines.shape()[1]}, steps_), {1});
    return reshape(as_strided(lines, shape, strides, first), {groups_, -1, length()});
  }

  Windows windows_;
  std::int64_t groups_;
  std::int64_t batch_;
  Sizes space_;
  Sizes counts_;
  Sizes pitch_;              ///< The shape of an image with its padding.
  Sizes start_;              ///< Of the input, in that.
  Sizes steps_;              ///< Along a line, between neighbours in a window.
  std::int64_t reach_ = 0;   ///< From a window's first element to its last.
  std::int64_t margin_ = 0;  ///< Enough images to cover that.
};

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
  return correlate(spread, reversed(weight, groups), windows, groups);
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
  if (std::ranges::max(windows.stride) == 1 && x.size() > 0 && weight.size() > 0) {
    if (const Lines lines(x, windows, groups); lines.is_thrifty()) return lines.correlate(x, weight);
  }
  const Tensor patches = windows.of(snapshot(x), 0);
  const Tensor columns = columns_of(patches, windows.size.size(), groups);
  const Tensor value = reshape(matmul(rows_of(weight, groups), columns),
                               joined({x.shape()[0], weight.shape()[0]}, windows.counts(space_of(x))));
  const auto by_input = [=, weight = snapshot(weight), space = space_of(x)](const Tensor& seed, const Tensor& /*y*/) {
    return gradient_of_input(seed, weight, space, windows, groups);
  };
  const auto by_weight = [columns, shape = weight.shape()](const Tensor& seed, const Tensor& /*y*/) {
    return reshape(gradient_of_weight(seed, columns), shape);
  };
  return custom_gradient(value, {{x, by_input}, {weight, by_weight}});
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
  check_bias(bias, weight);
  const Type type = result_type(x.type(), weight.type());
  const Windows windows = Windows::over(x, space_of(weight), sliding, {1});
  const Tensor y = correlate(astype(x, type), astype(weight, type), windows, groups);
  return bias ? y + reshape(*bias, joined(bias->shape(), Sizes(windows.size.size(), 1))) : y;
}

}  // namespace raddle::tensor
