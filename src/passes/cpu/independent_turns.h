#pragma once

#include <optional>
#include <vector>

#include "ir/function.h"
#include "passes/affine.h"
#include "passes/effects.h"

namespace raddle::passes {

struct IndependentTurns {
  /// Two accesses that move in step, as along two rows of a matrix, and are known only at run time to be far apart.
  struct Gap {
    Affine distance;  ///< Of values from outside the loop.
    std::int64_t least = 0;
    bool operator==(const Gap&) const = default;
  };

  std::vector<Opcode> combiners;  ///< The operation that reduces each carried value.
  std::vector<Gap> gaps;          ///< The turns are independent only if each is that wide, in either direction.
};

/// Nothing unless `width` consecutive turns of an innermost `for` loop may run side by side. Layouts are lowered, and
/// invariants hoisted.
std::optional<IndependentTurns> find_independent_turns(const ir::Function& task, const Effects& effects,
                                                       const ir::Op& loop, int width);

}  // namespace raddle::passes
