// How subscripts map to memory.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace raddle {

/// An extent or stride that is known only at launch.
inline constexpr std::int64_t dynamic = std::numeric_limits<std::int64_t>::min();

/// A subscript, less its axis's origin, is read as a mixed-radix number, and each digit has a stride counted in
/// scalars. A plain axis has one digit; each level of blocking adds one. An array of vectors or matrices ends with
/// one more axis, the row-major component number, which has a digit for each axis of the element.
struct Layout {
  struct Digit {
    std::int64_t extent = 1;
    std::int64_t stride = 1;
    bool operator==(const Digit&) const = default;
  };

  struct Axis {
    std::int64_t origin = 0;
    std::vector<Digit> digits;  ///< Most significant first.

    /// The product of the digits' extents, or `dynamic`.
    [[nodiscard]] std::int64_t extent() const;
    bool operator==(const Axis&) const = default;
  };

  std::vector<Axis> axes;

  static Layout row_major(std::span<const std::int64_t> extents);

  /// Whether every extent and stride is known. The members below need that.
  [[nodiscard]] bool is_static() const;
  [[nodiscard]] std::int64_t offset(std::span<const std::int64_t> subscript) const;
  /// Scalars from the lowest offset to the highest, inclusive; 0 when there are no cells.
  [[nodiscard]] std::int64_t span() const;
  /// Whether the digits, in order, are packed in row-major order with no gaps.
  [[nodiscard]] bool is_contiguous() const;
  bool operator==(const Layout&) const = default;
};

}  // namespace raddle
