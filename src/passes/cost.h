// Rough estimates of how much time and stack code takes.
#pragma once

#include "ir/function.h"

namespace raddle::passes {

/// About how many times a loop's body runs; a guess unless the bounds are constant.
double estimate_turns(const ir::Function& function, const ir::Op& loop);

/// A generous bound, in bytes, on the stack that one call of any of the routines takes; 0 if there are none.
std::int64_t largest_call_frame(const ir::Function& function);

/// Whether the op is a branch to a cold routine.
bool is_seldom_taken(const ir::Function& function, const ir::Op& op);

/// The sum of `weigh(op)` over a run of the region, taking every branch but those.
template <class Weigh>
double estimate(const ir::Function& function, ir::RegionId region, const Weigh& weigh) {
  double total = 0;
  for (const ir::OpId id : function[region].ops) {
    const ir::Op& op = function[id];
    total += weigh(op);
    if (is_seldom_taken(function, op)) continue;
    const double turns = op.code == Opcode::if_ || !op.regions[0] ? 1 : estimate_turns(function, op);
    for (const ir::RegionId inner : op.owned_regions()) total += turns * estimate(function, inner, weigh);
  }
  return total;
}

inline double estimate_cost(const ir::Function& function, ir::RegionId region) {
  return estimate(function, region, [](const ir::Op& op) { return ir::info(op.code).cost; });
}

}  // namespace raddle::passes
