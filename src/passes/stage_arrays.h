// `block_local` and `mesh_local`. A block of threads keeps a box of an array in shared memory: one that the loop reads
// is loaded first, and one that it updates collects the updates and passes them on last. An access outside the box goes
// to the array. This runs before `lower_sparse`, while a sparse field still has subscripts to draw a box round.
#pragma once

#include "passes/staging_plan.h"

namespace raddle::passes {

/// `hints` are by the number of the parallel loop. The new function keeps the memories and slots of the old, and there
/// is none if nothing is staged.
std::optional<ir::Function> stage_arrays(const ir::Function& traced, const std::map<std::uint32_t, StagingHints>& hints,
                                         const StagingFacts& facts, Remarks& refusals);

}  // namespace raddle::passes
