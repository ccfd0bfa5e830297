#pragma once

#include "ir/function.h"
#include "passes/target.h"

namespace raddle::passes {

/// The last pass on a CPU task, since no other knows the ops that it adds.
///
/// An ordinary store first reads its line. A loop that overwrites more than the cache holds streams its stores instead.
/// The rows of a sparse matrix each end in a mispredicted branch, which keeps the processor from running ahead to the
/// loads of later rows, so those are prefetched. So are sweeps through large arrays, since the processor's own
/// prefetcher stops at each page, and the rows of a table that a gang's lanes walk side by side.
ir::Function add_cache_hints(const ir::Function& task, const Target& target);

}  // namespace raddle::passes
