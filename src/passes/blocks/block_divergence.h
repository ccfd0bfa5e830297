#pragma once

#include "passes/blocks/block_ops.h"
#include "passes/divergence.h"

namespace raddle::passes {

/// What may differ between the threads of a block of a cooperative loop.
inline Divergence block_divergence(const ir::Function& task, const ir::Op& loop,
                                   Divergence::Sources also_varies = has_members) {
  const GangBody body{loop.regions[0], (loop.operand_count / 2) - 1};
  return {task, {&body, 1}, std::move(also_varies)};
}

}  // namespace raddle::passes
