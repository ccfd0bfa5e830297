#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/components.h"
#include "driver/observer.h"
#include "driver/reject.h"
#include "driver/route.h"
#include "driver/transfer.h"
#include "driver/virtual_transfer.h"
#include "raddle/driver/interop.h"
#include "raddle/driver/program.h"
#include "raddle/driver/tree.h"

namespace raddle {
namespace {

using driver::reject;

const View::State& writable(const View& view) {
  if (!view.state().writable) reject("the array is read-only");
  return view.state();
}

/// The view of a single cell.
View cell_at(const View::State& view, std::span<const std::int64_t> subscript) {
  driver::check_subscript(view, subscript);
  std::vector<std::int64_t> first(subscript.begin(), subscript.end());
  first.resize(view.layout.axes.size());
  return View::State::finish({
      .device = view.device,
      .address = view.address + (view.layout.offset(first) * byte_size(view.element.scalar)),
      .element = view.element,
      .layout = {{view.layout.axes.begin() + view.rank(), view.layout.axes.end()}},
  });
}

/// The whole view, or one cell of it.
driver::Region region_at(const View& view, std::span<const std::int64_t> cell) {
  autodiff::Box box;
  for (const std::int64_t index : cell) box.push_back({index, index});
  return driver::Region(view, std::move(box));
}

/// Does work that replaces the cells, in sight of each observer.
template <class Work>
void overwrite(const View& view, std::span<const std::int64_t> cell, const Work& work) {
  if (!view.device()) return work();
  const driver::Observing observer(*view.device());
  if (!observer) return work();
  observer->write(region_at(view, cell), [&] { overwrite(view, cell, work); });
}

void download(const View::State& view, void* host) {
  if (view.device) {
    driver::refuse_in_recording(view.device->state(), "read an array from the host; read it after the replay");
    view.device->state().log.deliver();
  }
  driver::download(view, host);
  if (view.device) view.device->state().backend->release_finished();
}

void upload(const View::State& view, const void* host) {
  if (view.device) {
    driver::refuse_in_recording(view.device->state(),
                                "write an array from the host; fill it, or write it before the replay");
  }
  driver::upload(view, host);
}

void assign_through_host(const View& to, const View& from) {
  writable(to);
  for (const std::optional<Device>& device : {to.device(), from.device()}) {
    if (!device) continue;
    driver::refuse_in_recording(device->state(), "copy between devices");
    if (driver::is_observed(*device)) reject("a derivative cannot follow a copy between devices");
  }
  if (to.is_virtual()) {
    // Unlike `copy_from`, this activates cells.
    const View dense = View::allocate(*to.device(), to.element_type(), to.extents());  // NOLINT(bugprone-unchecked-*)
    dense.assign(from);
    return to.assign(dense);
  }
  // Packed host memory can stand in for the host's copy, unless the other side may be the same memory.
  const bool is_download = to.state().is_on_host() && !from.state().is_on_host();
  const bool is_upload = from.state().is_on_host() && !to.state().is_on_host();
  if (is_upload && !from.is_virtual() && from.state().contiguous) return to.copy_from(from.data());
  if (is_download && to.state().contiguous) {
    prepare_for_write(to);
    return from.copy_to(to.data());
  }
  driver::copy_through_host(to, from);
}

}  // namespace

void driver::announce_read(const View& view, std::span<const std::int64_t> cell) {
  if (!view.device()) return;
  const Observing observer(*view.device());
  if (!observer) return;
  observer->read(region_at(view, cell));
  announce_read(view, cell);
}

void driver::check_subscript(const View::State& view, std::span<const std::int64_t> subscript) {
  const auto rank = static_cast<std::size_t>(view.rank());
  if (subscript.size() != rank) {
    throw Error(ErrorKind::index,
                fmt::format("a field of rank {} needs {} indices, not {}", rank, rank, subscript.size()));
  }
  for (std::size_t number = 0; number < rank; ++number) {
    const Layout::Axis& axis = view.layout.axes[number];
    if (subscript[number] < axis.origin || subscript[number] >= axis.origin + axis.extent()) {
      throw Error(ErrorKind::index, fmt::format("index {} is outside the range [{}, {}) of axis {}", subscript[number],
                                                axis.origin, axis.origin + axis.extent(), number));
    }
  }
}

void driver::refuse_virtual(const View::State& view, std::string_view action) {
  if (!view.sparse && !view.quantised) return;
  lang::fail(ErrorKind::argument, fmt::format("a {} field cannot {}", view.sparse ? "sparse" : "quantised", action));
}

void driver::check_element(const ValueType& element) {
  if (element.shape.rows < 1 || element.shape.columns < 1) reject(to_string(element) + " has no components");
}

View View::State::finish(State state) {
  const int scalar_bytes = byte_size(state.element.scalar);
  const std::int64_t span = state.layout.span();
  state.low = state.address;
  state.is_plain = true;
  for (int number = 0; const Layout::Axis& axis : state.layout.axes) {
    for (const auto& [extent, stride] : axis.digits) {
      if (span > 0 && stride < 0) state.low += (extent - 1) * stride * scalar_bytes;
      state.digit_slots.insert(state.digit_slots.end(), {static_cast<Bits>(extent), static_cast<Bits>(stride)});
    }
    if (number++ == state.rank()) break;
    state.is_plain = state.is_plain && axis.origin == 0 && axis.digits.size() == 1;
    state.needs_wide_indices = state.needs_wide_indices || axis.extent() > std::numeric_limits<std::int32_t>::max();
  }
  state.high = state.low + (span * scalar_bytes);
  state.contiguous = state.layout.is_contiguous();
  state.compact = span < ir::compact_limit;
  return View(std::make_shared<const State>(std::move(state)));
}

bool View::State::is_on_host() const { return !device || !device->state().is_gpu(); }

View View::allocate(const Device& device, const ValueType& element, std::span<const std::int64_t> extents,
                    std::span<const std::int64_t> origins) {
  std::vector<int> axes(extents.size());
  std::iota(axes.begin(), axes.end(), 0);
  LayoutTree tree;
  tree.place(tree.dense(LayoutTree::root, axes, extents), element, origins);
  return tree.allocate(device).front();
}

const ValueType& View::element_type() const { return state().element; }
const Layout& View::layout() const { return state().layout; }
int View::rank() const { return state().rank(); }

std::vector<std::int64_t> View::extents() const {
  std::vector<std::int64_t> extents(rank());
  for (std::size_t axis = 0; axis < extents.size(); ++axis) extents[axis] = layout().axes[axis].extent();
  return extents;
}

std::vector<std::int64_t> View::origins() const {
  std::vector<std::int64_t> origins(rank());
  for (std::size_t axis = 0; axis < origins.size(); ++axis) origins[axis] = layout().axes[axis].origin;
  return origins;
}

std::int64_t View::cell_count() const {
  std::int64_t count = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    if (__builtin_mul_overflow(count, layout().axes[axis].extent(), &count))
      reject("the field has too many cells to count");
  }
  return count;
}

const std::optional<Device>& View::device() const { return state().device; }
bool View::is_writable() const { return state().writable; }
bool View::is_virtual() const { return state().sparse || state().quantised; }
bool View::is_sparse() const { return state().sparse != nullptr; }

void View::copy_to(void* host) const {
  if (is_virtual()) return driver::by_kernel::download(*this, host);
  driver::announce_read(*this);
  raddle::download(state(), host);
}

void View::copy_from(const void* host) const {
  if (is_virtual()) return driver::by_kernel::upload(*this, host);
  overwrite(*this, {}, [&, &view = writable(*this)] { raddle::upload(view, host); });
}

void View::assign(const View& source) const {
  if (source.element_type() != element_type() || source.extents() != extents()) {
    reject(fmt::format("cannot copy ({}) cells of {} to ({}) of {}", fmt::join(source.extents(), ", "),
                       to_string(source.element_type()), fmt::join(extents(), ", "), to_string(element_type())));
  }
  if (source.device() != device()) return assign_through_host(*this, source);
  const State& cells = writable(*this);
  if (is_virtual() || source.is_virtual()) return driver::by_kernel::assign(*this, source);
  if (cells.device) {
    if (const driver::Observing observer(*cells.device); observer) return observer->assign(*this, source);
  }
  driver::assign(cells, source.state());
}

void View::fill(const void* cell) const {
  if (is_virtual()) return driver::by_kernel::fill(*this, cell);
  overwrite(*this, {}, [&, &view = writable(*this)] { driver::fill(view, cell); });
}

void View::read(std::span<const std::int64_t> subscript, void* cell) const {
  if (is_virtual()) return driver::by_kernel::read(*this, subscript, cell);
  const View one = cell_at(state(), subscript);
  driver::announce_read(*this, subscript);
  raddle::download(one.state(), cell);
}

void View::write(std::span<const std::int64_t> subscript, const void* cell) const {
  if (is_virtual()) return driver::by_kernel::write(*this, subscript, cell);
  overwrite(*this, subscript, [&, one = cell_at(writable(*this), subscript)] { raddle::upload(one.state(), cell); });
}

const View::State& View::state() const {
  if (!state_) reject("the view is empty: it was never allocated, or was moved from");
  return *state_;
}

bool needs_wide_indices(const View& view) { return view.state().needs_wide_indices; }

}  // namespace raddle
