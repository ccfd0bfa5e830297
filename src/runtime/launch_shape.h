#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "raddle/core/types.h"

namespace raddle::runtime {

/// An integer that the host works out from a launch's slots, as a program for a stack machine. Sums and products
/// saturate, so a count that is too large stays too large.
struct Formula {
  enum class Code : std::uint8_t { constant, slot_i32, slot_i64, add, sub, mul, min, max };
  struct Step {
    Code code = Code::constant;
    std::int64_t operand = 0;  ///< The constant, or the number of the slot.
  };
  static constexpr int max_steps = 64;

  std::vector<Step> steps;

  [[nodiscard]] std::int64_t evaluate(std::span<const Bits> slots) const;
};

/// How many threads run a task.
struct LaunchShape {
  bool parallel = false;  ///< Otherwise exactly one does.
  int max_threads = 0;    ///< On the CPU; 0 for all.

  // On a GPU. A parallel task strides over its grid, so any number of blocks gives the right answer.
  int block_size = 1;
  Formula useful_threads;  ///< Empty if the host cannot tell, and then the grid just fills the device.
  /// Each block ends by flushing its accumulators, so there should be no more than the device runs at once.
  bool resident = false;
};

}  // namespace raddle::runtime
