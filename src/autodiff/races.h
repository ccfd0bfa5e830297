// A derivative means nothing if the kernel's own result depends on the order of its iterations.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "autodiff/autodiff.h"

namespace raddle::autodiff {

/// What one parallel loop did to one scalar. It starts as zeros.
struct Visitors {
  struct Spread {
    std::uint32_t highest;
    std::uint32_t not_lowest;  ///< Its complement.

    [[nodiscard]] bool is_wide() const { return highest > ~not_lowest; }
  };

  Spread iterations;
  Spread stored;        ///< The bits of each value as an f32.
  std::uint32_t kinds;  ///< A bit for each kind of access.

  [[nodiscard]] bool have_raced() const {
    return iterations.is_wide() && (std::popcount(kinds) > 1 || stored.is_wide());
  }
};

/// An array of u32, with an axis for each of the watched array's, from 0, and then one for the members of `Visitors`.
struct Watch {
  Slot slot = 0;
  std::size_t array = 0;
  ir::LocationId location;  ///< Of a write.
};

/// The kernel, with a watch on each of the arrays for each loop that stores to it, or uses it in several ways.
ir::Function watch_for_races(const ir::Function& kernel, std::span<const Slot> arrays, std::vector<Watch>& watches);

}  // namespace raddle::autodiff
