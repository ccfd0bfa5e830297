#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "raddle/core/types.h"

namespace raddle::runtime {

/// An integer that the host works out from a launch's slots, as a program for a stack machine. Sums and products
/// saturate, so a count that is too large stays too large.
struct Formula {
  enum class Code : std::uint8_t { constant, slot_i32, slot_i64, add, sub, mul, min, max, shr };
  struct Step {
    Code code = Code::constant;
    std::int64_t operand = 0;  ///< The constant, or the number of the slot.

    [[nodiscard]] bool reads_slot() const { return code == Code::slot_i32 || code == Code::slot_i64; }
  };
  static constexpr int max_steps = 64;

  std::vector<Step> steps;

  [[nodiscard]] std::int64_t evaluate(std::span<const Bits> slots) const;
  /// Its value, unless it is empty or reads a slot.
  [[nodiscard]] std::optional<std::int64_t> constant() const;
};

/// How many threads run a task.
struct LaunchShape {
  bool parallel = false;  ///< Otherwise exactly one does.
  int max_threads = 0;    ///< 0 for no limit. On a GPU, whole blocks.

  // On a GPU.
  int block_size = 1;
  Formula iterations;  ///< An estimate. Empty if the host cannot tell, and then the grid just fills the device.
  int iterations_per_thread = 1;
  /// Each block ends by flushing its accumulators, so there should be no more than the device runs at once.
  bool resident = false;

  /// Whether it joins the group of the task before. The tasks of a group may run at once; the next waits for them all.
  bool concurrent = false;

  static constexpr std::int64_t max_grid_threads = std::int64_t{1} << 29;

  /// The size of the grid, given how many blocks the device runs at once. A task may count on a thread for each of a
  /// constant number of iterations, up to half the maximum, if it asks for no fewer; any other strides over its grid.
  [[nodiscard]] std::int64_t block_count(std::span<const Bits> slots, std::int64_t resident_blocks) const;
};

}  // namespace raddle::runtime
