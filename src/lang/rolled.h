// Every operation on a vector or matrix is traced a component at a time. For a large one, that would hand the code
// generator thousands of copies of the same few ops. So where the components are about to be stored, reduced or
// indexed, we look for the one recipe that they all follow, and run it in a loop. The copies are then dead code.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "ir/builder.h"

namespace raddle::lang {

/// How to compute any of many values from its number.
class Rolled {
 public:
  /// Up to this many components stay unrolled, and so can live in registers.
  static constexpr int most_unrolled = 256;

  /// None if the values are few, follow no one recipe, or were loaded from memory that may have changed since.
  static std::optional<Rolled> of(const ir::Values& values);

  /// Builds the value with this i32 number.
  [[nodiscard]] ir::Value at(ir::Value number) const;

  /// Whether the values stay the same if each is stored, in its one of the cell's distinct `numbers`, before the next
  /// is computed.
  [[nodiscard]] bool survives_stores(ir::MemoryId memory, const ir::Values& cell, const ir::Values& numbers) const;

 private:
  /// Integers that rise evenly along rows and down columns, as the numbers in a slice or a transpose do.
  struct Grid {
    std::int64_t width = 1;
    std::int64_t along = 0;
    std::int64_t down = 0;
  };
  /// A grid, an op on earlier steps, or else one value for them all.
  struct Step {
    ir::Values values;
    std::optional<Grid> grid;
    std::optional<ir::Op> op;
    std::vector<std::size_t> operands;
  };

  static std::optional<Grid> grid_of(const ir::Values& values);
  std::optional<std::size_t> add(const ir::Values& values, int depth);
  [[nodiscard]] bool is_current() const;

  std::vector<Step> steps_;
  std::multimap<std::uint32_t, std::size_t> by_last_value_;
};

}  // namespace raddle::lang
