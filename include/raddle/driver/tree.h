// Choosing how fields lie in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "raddle/driver/view.h"

namespace raddle {

/// A tree of levels. A cell of a dense level holds its members and child levels side by side, so fields placed
/// together form an array of structs, and nested levels form blocks. Indexing never depends on the tree.
///
/// Under a sparse level, a cell that is not active reads 0, and a write activates it. See `sparse.h`.
class LayoutTree {
 public:
  using Level = int;
  using Member = int;
  static constexpr Level root = 0;

  LayoutTree();
  ~LayoutTree();
  LayoutTree(LayoutTree&&) noexcept;
  LayoutTree& operator=(LayoutTree&&) noexcept;

  /// Splits each of `axes` (0 for i, 1 for j...) into that many cells.
  Level dense(Level parent, std::span<const int> axes, std::span<const std::int64_t> extents);
  /// The same, but each cell is active or not. All take memory.
  Level bitmasked(Level parent, std::span<const int> axes, std::span<const std::int64_t> extents);
  /// Only active cells take memory: a block each, from a pool. If its `capacity` is 0, the pool holds all that can be
  /// active, up to 4 GiB of address space on the CPU and 1 GiB on a GPU.
  Level pointer(Level parent, std::span<const int> axes, std::span<const std::int64_t> extents,
                std::int64_t capacity = 0);
  /// The same, but with no table of every cell, so the extents may be huge. By default it holds at most 2^20 blocks.
  Level hash(Level parent, std::span<const int> axes, std::span<const std::int64_t> extents, std::int64_t capacity = 0);
  /// A list of at most `length` cells, along an axis that no ancestor splits. It takes memory in blocks of `chunk`.
  Level dynamic(Level parent, int axis, std::int64_t length, std::int64_t chunk = 0, std::int64_t capacity = 0);
  Member place(Level level, const ValueType& element, std::span<const std::int64_t> origins = {});
  /// The shape of what is placed at the level: for each axis used on the way there, the product of its extents.
  [[nodiscard]] std::vector<std::int64_t> extents(Level level) const;
  /// Zeroed storage: a view for each member, in the order placed.
  [[nodiscard]] std::vector<View> allocate(const Device& device) const;
  /// The same for one tree after another, all in one buffer. So `View::join` can make a vector of components that were
  /// placed apart.
  static std::vector<View> allocate_together(const Device& device, std::span<const LayoutTree* const> trees);

 private:
  struct Nodes;
  std::unique_ptr<Nodes> nodes_;
};

}  // namespace raddle
