// A `LayoutTree` as its user described it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lib/sparse_plan.h"

namespace raddle::driver {

/// A level, or a member placed at one. The root is the first, and each comes after its parent.
struct TreeNode {
  int parent = 0;
  std::vector<int> children;
  bool is_sparse = false;  ///< Whether it or an ancestor is a sparse level.

  lib::SparsePlan::Kind kind = lib::SparsePlan::Kind::dense;
  std::vector<int> axes;
  std::vector<std::int64_t> extents;
  std::int64_t chunk = 0;
  std::int64_t capacity = 0;

  std::optional<ValueType> element;
  std::vector<std::int64_t> origins;
};

}  // namespace raddle::driver
