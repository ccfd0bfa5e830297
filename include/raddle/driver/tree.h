// Choosing how fields lie in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "raddle/driver/view.h"

namespace raddle {

/// A tree of dense levels. A cell of a level holds its members and child levels side by side, so fields placed
/// together form an array of structs, and nested levels form blocks. Indexing never depends on the tree.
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
