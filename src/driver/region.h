// Boxes of cells, and sets of them.
#pragma once

#include <vector>

#include "autodiff/footprint.h"
#include "driver/view_state.h"

namespace raddle::driver {

/// Some cells of a view, with all their components.
class Region {
 public:
  /// The box is clipped to the view. It may leave out the last axes, which are then whole.
  explicit Region(View view, autodiff::Box box = {});

  [[nodiscard]] const View& whole() const { return view_; }
  /// The same cells of a view like this one.
  [[nodiscard]] Region within(View other) const { return Region(std::move(other), box_); }
  /// Just these cells; but an axis that is laid out in blocks is cut only to a single index, and a sparse field
  /// is not cut.
  [[nodiscard]] View part() const;
  /// Itself, or the words of a quantised field. Only such regions can be compared or cut.
  [[nodiscard]] std::vector<Region> stored() const;
  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] double cell_count() const;
  /// What speaks of a tree's activity overlaps all that is in the tree.
  [[nodiscard]] bool may_overlap(const Region& other) const;

 private:
  friend class Cover;

  View view_;
  autodiff::Box box_;
};

/// Holds every cell that it is given, and perhaps more: one box for each view.
class Cover {
 public:
  void add(const Region& region);
  void add(const Cover& other);
  /// Forgets what a snapshot of the region holds: a box that lies wholly inside it, or all of a sparse tree.
  void remove(const Region& region);
  [[nodiscard]] bool may_overlap(const Region& region) const;
  [[nodiscard]] const std::vector<Region>& regions() const { return hulls_; }

 private:
  std::vector<Region> hulls_;
};

}  // namespace raddle::driver
