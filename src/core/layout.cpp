#include "raddle/core/layout.h"

#include <cstdlib>

namespace raddle {

std::int64_t Layout::Axis::extent() const {
  std::int64_t product = 1;
  for (const Digit& digit : digits) {
    if (digit.extent == dynamic) return dynamic;
    product *= digit.extent;
  }
  return product;
}

Layout Layout::row_major(std::span<const std::int64_t> extents) {
  Layout layout;
  layout.axes.resize(extents.size());
  std::int64_t stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    layout.axes[axis].digits = {{extents[axis], stride}};
    stride *= extents[axis];
  }
  return layout;
}

bool Layout::is_static() const {
  for (const Axis& axis : axes) {
    for (const Digit& digit : axis.digits) {
      if (digit.extent == dynamic || digit.stride == dynamic) return false;
    }
  }
  return true;
}

std::int64_t Layout::offset(std::span<const std::int64_t> subscript) const {
  std::int64_t total = 0;
  for (std::size_t number = 0; number < axes.size(); ++number) {
    const Axis& axis = axes[number];
    std::int64_t rest = subscript[number] - axis.origin;
    for (std::size_t digit = axis.digits.size() - 1; digit > 0; --digit) {
      total += rest % axis.digits[digit].extent * axis.digits[digit].stride;
      rest /= axis.digits[digit].extent;
    }
    total += rest * axis.digits.front().stride;
  }
  return total;
}

std::int64_t Layout::span() const {
  std::int64_t total = 1;
  for (const Axis& axis : axes) {
    for (const Digit& digit : axis.digits) {
      if (digit.extent == 0) return 0;
      total += (digit.extent - 1) * std::abs(digit.stride);
    }
  }
  return total;
}

bool Layout::is_contiguous() const {
  std::int64_t packed = 1;
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    for (std::size_t number = axes[axis].digits.size(); number-- > 0;) {
      const Digit& digit = axes[axis].digits[number];
      if (digit.extent != 1 && digit.stride != packed) return span() == 0;
      packed *= digit.extent;
    }
  }
  return true;
}

}  // namespace raddle
