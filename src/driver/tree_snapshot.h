// A copy of a sparse tree: the indices of its active cells, and what its fields hold under them. It says nothing of
// blocks, so it takes time and memory only for what is active.
#pragma once

#include <memory>
#include <vector>

#include "driver/view_state.h"

namespace raddle::driver {

class Arena;
struct SparseTree;

class TreeSnapshot {
 public:
  /// Of the tree that the view belongs to.
  TreeSnapshot(const View& view, Arena& arena);
  /// It leaves the tree's gradients alone.
  void restore() const;

 private:
  class Level;
  struct Cells {
    int node = 0;  ///< A sparse level.
    std::int64_t count = 0;
    std::vector<View> arrays;  ///< Their indices, and then each field that has no nearer sparse level.
  };

  std::shared_ptr<SparseTree> tree_;
  std::vector<Cells> levels_;
};

}  // namespace raddle::driver
