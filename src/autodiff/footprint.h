// The cells that a launch may touch, worked out from its scalar arguments before it runs.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "autodiff/autodiff.h"

namespace raddle::autodiff {

/// A range of indices for each axis. It may reach far outside the array.
using Box = std::vector<ir::Interval>;

class Footprint {
 public:
  struct Use {
    std::size_t array = 0;  ///< Its place among those asked about.
    bool writes = false;
    Box box;
  };

  Footprint(const ir::Function& kernel, std::span<const Slot> arrays);

  /// For each array, at most one use that reads and one that writes.
  [[nodiscard]] std::vector<Use> evaluate(std::span<const Bits> slots) const;

 private:
  /// Finds the range of a value from those of earlier steps. A `select` joins two, and a `for` is an index between two.
  struct Step {
    Opcode code = Opcode::constant;
    Scalar type = Scalar::i32;
    ir::Interval bound;
    std::array<std::uint32_t, 2> operands{};  ///< Or a parameter's slot.
  };
  class Slicer;

  std::vector<Step> steps_;
  /// By array and whether it is written: for each axis, the steps of its subscripts.
  std::map<std::pair<std::size_t, bool>, std::vector<std::set<std::uint32_t>>> subscripts_;
};

}  // namespace raddle::autodiff
