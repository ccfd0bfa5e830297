#include "passes/cost.h"

#include <algorithm>

namespace raddle::passes {

double estimate_turns(const ir::Function& function, const ir::Op& loop) {
  const double guess = loop.code == Opcode::parallel ? 1 << 16 : 32;
  if (loop.code == Opcode::while_) return guess;
  double turns = 1;
  bool is_exact = true;
  for (std::uint32_t bound = 0; bound < loop.operand_count - loop.result_count; bound += 2) {
    const ir::Interval begin = function[function.operand(loop, bound)].range;
    const ir::Interval end = function[function.operand(loop, bound + 1)].range;
    is_exact &= begin.low == begin.high && end.low == end.high;
    turns *= std::max(static_cast<double>(end.high) - static_cast<double>(begin.low), 0.0);
  }
  return is_exact ? turns : std::min(turns, guess);
}

}  // namespace raddle::passes
