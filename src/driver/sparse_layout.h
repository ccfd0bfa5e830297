// Choosing the arrays of a sparse tree, and the sizes of its pools.
#pragma once

#include <span>

#include "driver/tree_nodes.h"

namespace raddle::driver {

struct SparseLayout {
  lib::SparsePlan plan;
  /// For each of the tree's nodes, its level or its array in the plan; none if sparsity does not touch it.
  std::vector<int> numbers;
};

struct PoolLimits {
  std::int64_t bytes = 0;             ///< Of a pool with no capacity of its own.
  std::int64_t whole_list_bytes = 0;  ///< Of a dynamic level that does without a pool.
  std::int64_t idle_blocks = 0;       ///< How many to add for those that may be taken and never used.
};

/// Throws if the tree is too large to number.
SparseLayout lay_out_sparse(std::span<const TreeNode> nodes, const PoolLimits& limits);

/// In all the arrays that a block of the pool is part of.
std::int64_t block_bytes(const lib::SparsePlan& plan, int pool);

}  // namespace raddle::driver
