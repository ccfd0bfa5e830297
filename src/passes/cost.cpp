#include "passes/cost.h"

#include <algorithm>

#include "ir/cold_routines.h"
#include "passes/loops.h"

namespace raddle::passes {

double estimate_turns(const ir::Function& function, const ir::Op& loop) {
  const double guess = loop.code == Opcode::parallel ? 1 << 16 : 32;
  if (loop.code == Opcode::while_) return guess;
  // Such a loop probes or retries, and seldom more than once.
  const bool is_endless = function[function.operand(loop, 1)].range.low >= INT32_MAX;
  if (is_endless && has_exit(function, loop)) return 2;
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

bool is_seldom_taken(const ir::Function& function, const ir::Op& op) {
  return op.code == Opcode::if_ &&
         std::ranges::any_of(function[op.regions[0]].ops, [&](ir::OpId id) { return ir::is_cold(function[id]); });
}

std::int64_t largest_call_frame(const ir::Function& function) {
  constexpr std::int64_t word = 8;
  constexpr std::int64_t linkage = 128;
  std::int64_t largest = 0;
  for (const auto& entry : function.routines()) {
    if (ir::is_cold(*entry.second)) continue;
    // As if every argument were copied, and every value spilled.
    const ir::RegionId body = entry.second->regions[0];
    std::int64_t bytes = linkage + (2 * word * (function.slot_count + std::ssize(function[body].arguments)));
    std::vector<bool> counted(function.memories.size());
    function.walk(body, [&](const ir::Op& op) {
      for (const ir::Value result : op.results()) {
        bytes += std::max(byte_size(function.type(result).scalar), 4) * function.type(result).lanes;
      }
      if (!op.memory || function[op.memory].space != ir::Space::local || counted[op.memory.index]) return;
      counted[op.memory.index] = true;
      bytes += linkage + (function[op.memory].layout.span() * byte_size(function[op.memory].scalar));
    });
    largest = std::max(largest, bytes);
  }
  return largest;
}

}  // namespace raddle::passes
