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
  /// Just these cells; but an axis that is laid out in blocks is cut only to a single index.
  [[nodiscard]] View part() const;
  [[nodiscard]] bool is_empty() const;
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
  /// Forgets a box that lies wholly inside the region.
  void remove(const Region& region);
  [[nodiscard]] bool may_overlap(const Region& region) const;
  [[nodiscard]] const std::vector<Region>& regions() const { return hulls_; }

 private:
  std::vector<Region> hulls_;
};

}  // namespace raddle::driver
