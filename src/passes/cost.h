// Rough estimates of how much work code does, for choices that affect only speed.
#pragma once

#include "ir/function.h"

namespace raddle::passes {

/// How many times a loop's body runs: exact for constant bounds, and otherwise a guess.
double estimate_turns(const ir::Function& function, const ir::Op& loop);

/// The sum of `weigh(op)` over a run of the region, taking every branch.
template <class Weigh>
double estimate(const ir::Function& function, ir::RegionId region, const Weigh& weigh) {
  double total = 0;
  for (const ir::OpId id : function[region].ops) {
    const ir::Op& op = function[id];
    total += weigh(op);
    const double turns = op.code == Opcode::if_ || !op.regions[0] ? 1 : estimate_turns(function, op);
    for (const ir::RegionId inner : op.owned_regions()) total += turns * estimate(function, inner, weigh);
  }
  return total;
}

inline double estimate_cost(const ir::Function& function, ir::RegionId region) {
  return estimate(function, region, [](const ir::Op& op) { return ir::info(op.code).cost; });
}

}  // namespace raddle::passes
