#pragma once

#include "ir/function.h"

namespace raddle::passes {

/// Whether the value is `x * x`, or a sum of a few such. `depth` bounds the search.
inline bool is_sum_of_squares(const ir::Function& function, ir::Value value, int depth = 3) {
  if (const ir::Op* product = function.match(value, Opcode::mul)) {
    return function.operand(*product, 0) == function.operand(*product, 1);
  }
  const ir::Op* sum = function.match(value, Opcode::add);
  return sum != nullptr && depth > 0 && is_sum_of_squares(function, function.operand(*sum, 0), depth - 1) &&
         is_sum_of_squares(function, function.operand(*sum, 1), depth - 1);
}

}  // namespace raddle::passes
