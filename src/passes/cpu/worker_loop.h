#pragma once

#include <functional>

#include "ir/builder.h"
#include "passes/cpu/gang_shape.h"

namespace raddle::passes {

/// Emits the body for the gang whose first lane has these indices.
using EmitGang = std::function<void(const ir::Values& indices, ir::Value mask)>;

/// Emits the loop that each worker runs in place of a parallel one: claim some gangs, and run each. `iteration_cost`
/// sets how many are worth a claim.
void emit_worker_loop(ir::Builder& out, const ir::Values& bounds, const GangShape& shape, double iteration_cost,
                      const EmitGang& emit_gang);

}  // namespace raddle::passes
