#include "driver/region.h"

#include <algorithm>

#include "driver/annex.h"
#include "driver/quantised_part.h"
#include "driver/virtual_views.h"

namespace raddle::driver {
namespace {

bool meet(ir::Interval a, ir::Interval b) { return std::max(a.low, b.low) <= std::min(a.high, b.high); }

}  // namespace

Region::Region(View view, autodiff::Box box) : view_(std::move(view)), box_(std::move(box)) {
  box_.resize(view_.rank());
  for (std::size_t number = 0; number < box_.size(); ++number) {
    const Layout::Axis& axis = view_.layout().axes[number];
    box_[number] = {std::max(box_[number].low, axis.origin),
                    std::min(box_[number].high, axis.origin + axis.extent() - 1)};
  }
}

View Region::part() const {
  if (view_.is_sparse()) return view_;
  View::State part = view_.state();
  part.digit_slots.clear();
  for (std::size_t number = 0; number < box_.size(); ++number) {
    Layout::Axis& axis = part.layout.axes[number];
    const auto [low, high] = box_[number];
    if (axis.digits.size() > 1 && low != high) continue;
    part.address += Layout{{axis}}.offset({&low, 1}) * byte_size(part.element.scalar);
    axis = {low, {{high - low + 1, axis.digits.back().stride}}};
  }
  return View::State::finish(std::move(part));
}

std::vector<Region> Region::stored() const {
  if (!view_.state().quantised) return {*this};
  std::vector<Region> regions;
  for (const auto& component : view_.state().quantised->components) {
    autodiff::Box box;
    for (std::size_t axis = 0; axis < box_.size(); ++axis) {
      const auto word = [&](std::int64_t index) {
        return ((index - view_.layout().axes[axis].origin) / component.cells[axis]) +
               component.words.layout().axes[axis].origin;
      };
      box.push_back({word(box_[axis].low), word(box_[axis].high)});
    }
    regions.emplace_back(component.words, std::move(box));
  }
  return regions;
}

double Region::cell_count() const {
  double count = 1;
  for (const auto [low, high] : box_) count *= static_cast<double>(std::max<std::int64_t>(high - low + 1, 0));
  return count;
}

bool Region::is_empty() const {
  return std::ranges::any_of(box_, [](ir::Interval range) { return range.low > range.high; });
}

bool Region::may_overlap(const Region& other) const {
  const View::State& ours = view_.state();
  const View::State& theirs = other.view_.state();
  if (is_structure(ours) || is_structure(theirs)) return share_tree(ours, theirs);
  if (!driver::may_overlap(ours, theirs) || is_empty() || other.is_empty()) return false;
  // Another library's strides may give one cell several subscripts.
  const bool has_distinct_cells = ours.contiguous || !is_foreign(view_);
  if (has_distinct_cells && same_cells(ours, theirs)) return std::ranges::equal(box_, other.box_, meet);
  return driver::may_overlap(part().state(), other.part().state());
}

void Cover::add(const Region& region) {
  if (region.is_empty()) return;
  for (Region& hull : hulls_) {
    if (!same_cells(hull.view_.state(), region.view_.state())) continue;
    for (std::size_t axis = 0; axis < hull.box_.size(); ++axis)
      hull.box_[axis] = hull.box_[axis].join(region.box_[axis]);
    return;
  }
  hulls_.push_back(region);
}

void Cover::add(const Cover& other) {
  for (const Region& region : other.hulls_) add(region);
}

void Cover::remove(const Region& region) {
  std::erase_if(hulls_, [&](const Region& hull) {
    if (region.view_.is_sparse()) return share_tree(hull.view_.state(), region.view_.state());
    return same_cells(hull.view_.state(), region.view_.state()) &&
           std::ranges::equal(hull.box_, region.box_, &ir::Interval::within);
  });
}

bool Cover::may_overlap(const Region& region) const {
  return std::ranges::any_of(hulls_, [&](const Region& hull) { return hull.may_overlap(region); });
}

}  // namespace raddle::driver
