// A trace treats a sparse field as one more array, with a cell for every index, and speaks of a level's activity
// through arrays too. This pass replaces accesses to those with lookups in the tree's real arrays, and loops over a
// level with loops over the blocks in use. It runs as a trace ends, so all that follows sees only ordinary IR.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "lang/context.h"
#include "lib/sparse_plan.h"

namespace raddle::passes {

/// What accesses to one of the traced arrays mean.
struct SparseMeaning {
  enum class Role : std::uint8_t {
    field,
    activity,  ///< A u1 for each cell of the level, to which only constants are stored.
    lengths,   ///< An i32 for each list. Adding 1 appends, and storing empties.
    // The rest have one cell, and a store to it is a mark.
    visit,   ///< The parallel loop that holds it, whose ranges have the level's shape, skips inactive cells.
             ///< If it also branches on a load of the mark, only that branch does.
    empty,   ///< Deactivates everything within the level.
    freeze,  ///< No write in the kernel activates these members.
  };

  const lib::SparsePlan* plan = nullptr;
  Role role = Role::field;
  int level = 0;
  /// The plan's array, or one for each component if those were placed apart.
  std::vector<int> members;
  /// If it is one component of that array.
  int component = lib::SparsePlan::none;
  bool operator==(const SparseMeaning&) const = default;
};

struct SparseKernel {
  struct Capture {
    const lib::SparsePlan* plan;
    int array;
    lang::ArrayRef reference;
  };

  ir::Function function;
  std::vector<Capture> captures;
};

/// `meanings` are by memory. The new function keeps the memories and slots of the trace's, and adds to its reports.
SparseKernel lower_sparse(lang::Context& trace, const std::map<std::uint32_t, SparseMeaning>& meanings, bool on_gpu);

Layout layout_of(const lib::SparsePlan::Array& array);

}  // namespace raddle::passes
