#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "raddle/driver/view.h"
#include "runtime/backend.h"

namespace raddle {
namespace driver {
struct Annex;
struct QuantisedPart;
struct SparsePart;
}  // namespace driver

struct View::State {
  static constexpr int all_components = -1;
  static constexpr int several_members = -1;

  /// Works out the members that follow from the others.
  static View finish(State state);

  [[nodiscard]] bool is_borrowed() const { return !device; }
  [[nodiscard]] bool is_on_host() const;
  [[nodiscard]] int rank() const { return static_cast<int>(layout.axes.size()) - (element.shape.rank > 0 ? 1 : 0); }

  std::optional<Device> device;
  std::shared_ptr<const runtime::Buffer> buffer;
  runtime::Address address = 0;  ///< Of offset 0.
  ValueType element;
  Layout layout;
  bool writable = true;
  /// Two views of one buffer share no scalar if they differ in member, or are different components of one.
  int member = 0;
  int component = all_components;
  /// Shared by the views of one buffer. Another library's memory gets one only when it is given a derivative.
  mutable std::shared_ptr<driver::Annex> annex;
  /// If there is one of these, the view has no memory of its own, and its layout gives only its range of indices.
  std::shared_ptr<const driver::SparsePart> sparse;
  std::shared_ptr<const driver::QuantisedPart> quantised;

  // What a launch asks of every view, worked out once.
  runtime::Address low = 0;  ///< Every scalar lies in [low, high).
  runtime::Address high = 0;
  bool contiguous = false;
  bool compact = false;
  bool needs_wide_indices = false;
  bool is_plain = false;          ///< Each axis starts at 0 and has one digit, as an array parameter's do.
  std::vector<Bits> digit_slots;  ///< Each digit's extent and stride.
};

namespace driver {

/// Throws unless the element has at least one component.
void check_element(const ValueType& element);
/// Throws unless the subscript names one of the view's cells.
void check_subscript(const View::State& view, std::span<const std::int64_t> subscript);
/// Throws if the view is sparse or quantised. `action` completes "such a field cannot...".
void refuse_virtual(const View::State& view, std::string_view action);
/// Whether the views may have a scalar in common. It is exact for whole fields and their components.
bool may_overlap(const View::State& a, const View::State& b);
/// The same, where one at least is sparse or quantised.
bool virtual_views_overlap(const View::State& a, const View::State& b);
/// Whether they are virtual, and stand for the same members.
bool have_same_parts(const View::State& a, const View::State& b);
inline bool same_cells(const View::State& a, const View::State& b) {
  return a.address == b.address && a.element == b.element && a.layout == b.layout &&
         ((a.sparse == b.sparse && a.quantised == b.quantised) || have_same_parts(a, b));
}

}  // namespace driver
}  // namespace raddle
