// The windows of a convolution or a pooling are a view, which a product multiplies or a reduction combines.
#pragma once

#include "tensor/learning/precision.h"

namespace raddle::tensor {

/// The batch and the channels, which come before the axes of space.
inline constexpr int leading_axes = 2;

inline Sizes space_of(const Tensor& x) { return {x.shape().begin() + leading_axes, x.shape().end()}; }
Axes last_axes(std::size_t count);

/// Each member has an entry for every axis of space.
struct Windows {
  /// Checks that they fit in `x`.
  static Windows over(const Tensor& x, const Sizes& size, const Sliding& sliding, const Sizes& default_stride);

  [[nodiscard]] std::int64_t span(std::size_t axis) const { return ((size[axis] - 1) * dilation[axis]) + 1; }
  /// How many there are along each axis.
  [[nodiscard]] Sizes counts(const Sizes& space) const;
  /// With axes for the batch, the channel, the place of a window and the place within it.
  [[nodiscard]] Tensor of(const Tensor& x, const Number& fill) const;

  Sizes size;
  Sizes stride;
  Sizes dilation;
  Widths padding;
};

}  // namespace raddle::tensor
