#include "driver/annex.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "driver/device_state.h"
#include "driver/quantised_part.h"
#include "driver/virtual_views.h"
#include "raddle/driver/sparse.h"
#include "raddle/lang/expr.h"

namespace raddle {
namespace {

using driver::Annex;

runtime::BriefMutex annex_mutex;

std::string_view name(Derivative kind) { return kind == Derivative::gradient ? "gradient" : "dual"; }

Annex::Shadow& shadow_of(Annex& annex, Derivative kind) { return annex.shadows.at(static_cast<std::size_t>(kind)); }

Annex& open_annex(const View::State& view) {
  if (!view.annex) view.annex = std::make_shared<Annex>();
  return *view.annex;
}

View::State without_annex(View::State view) {
  view.annex = nullptr;
  return driver::unowned(std::move(view));
}

/// The caller holds `annex_mutex`, as for those below.
std::shared_ptr<Annex> annex_of(const driver::QuantisedPart::Component& component) {
  const View::State& words = component.words.state();
  std::vector<Annex::Packed>& packed = open_annex(words).packed;
  for (const Annex::Packed& known : packed) {
    if (known.member == component.member && driver::same_cells(known.words, words)) return known.annex;
  }
  return packed.emplace_back(without_annex(words), component.member, std::make_shared<Annex>()).annex;
}

void enlist(const Device& device, const std::shared_ptr<Annex>& annex) {
  std::vector<std::weak_ptr<Annex>>& annexes = device.state().annexes;
  std::erase_if(annexes, [&](const std::weak_ptr<Annex>& other) { return other.expired() || other.lock() == annex; });
  annexes.push_back(annex);
}

View find_unpacked(const View::State& view, Derivative kind) {
  std::vector<View> components;
  for (const auto& component : view.quantised->components) {
    if (!components.emplace_back(shadow_of(*annex_of(component), kind).whole)) return {};
  }
  return components.empty() ? View() : View::join(components, view.element.shape).value_or(View());
}

void allocate_unpacked(const View& view, const Device& device, Derivative kind) {
  const auto& components = view.state().quantised->components;
  if (std::ranges::any_of(components, [](const auto& component) { return component.words.is_sparse(); })) {
    throw Error(ErrorKind::argument,
                fmt::format("a quantised field under a sparse level cannot have a {}", name(kind)));
  }
  const View cells = View::allocate(device, view.element_type(), view.extents(), view.origins());
  cells.state().annex->holds_gradients = kind == Derivative::gradient;
  for (int number = 0; const auto& component : components) {
    shadow_of(*annex_of(component), kind).whole = cells.component(number++);
    enlist(device, annex_of(component));
  }
}

void require_floats(const View& view, Derivative kind) {
  if (is_float(view.element_type().scalar)) return;
  throw Error(ErrorKind::argument,
              fmt::format("only floats can have a {}, not {}", name(kind), to_string(view.element_type())));
}

/// The shadow of another library's memory is only as large as the view that first asked for it.
bool has_room(const Annex::Shadow& shadow, const View::State& view) {
  if (view.annex->margin || view.low == view.high) return true;
  const View::State& whole = shadow.whole.state();
  return view.low + shadow.offset >= whole.low && view.high + shadow.offset <= whole.high;
}

const Annex::Shadow* find_shadow(const View& cells, Derivative kind) {
  const View::State& view = cells.state();
  const bool is_level = driver::is_structure(view) && !driver::is_inert(cells);
  if (!view.annex || !(is_level || is_float(view.element.scalar))) return nullptr;
  const Annex::Shadow& shadow = shadow_of(*view.annex, kind);
  const bool is_empty = !view.sparse && view.low == view.high;
  const auto covers = [&](const View::State& user) { return is_level || is_empty || driver::may_overlap(user, view); };
  return std::ranges::any_of(shadow.users, covers) && has_room(shadow, view) ? &shadow : nullptr;
}

void allocate_shadow(const View::State& view, const Device& device, Derivative kind) {
  Annex& annex = *view.annex;
  const runtime::Address start = annex.margin ? view.buffer->address() : view.low;
  const std::size_t bytes = runtime::round_up(annex.margin ? view.buffer->size() : view.high - view.low, sizeof(float));
  const std::shared_ptr<const runtime::Buffer> buffer =
      device.state().backend->allocate(bytes, annex.margin.value_or(0));
  Annex::Shadow& shadow = shadow_of(annex, kind);
  shadow.offset = buffer->address() - start;
  shadow.whole = View::State::finish({
      .device = device,
      .buffer = buffer,
      .address = buffer->address(),
      .layout = Layout::row_major(std::array{static_cast<std::int64_t>(bytes / sizeof(float))}),
      .member = View::State::several_members,
      .annex = std::make_shared<Annex>(Annex{annex.margin.value_or(0), kind == Derivative::gradient}),
  });
}

void allocate_tree(const View& view, Derivative kind) {
  const View whole = driver::whole_tree(driver::add_shadow_tree(view, kind));
  shadow_of(*view.state().annex, kind).whole = View(std::make_shared<View::State>(driver::unowned(whole.state())));
}

}  // namespace

void add_derivative(const View& view, Derivative kind) {
  require_floats(view, kind);
  const View::State& cells = view.state();
  if (!cells.device) throw Error(ErrorKind::argument, "borrowed memory must bring its own derivatives");
  const std::scoped_lock lock(annex_mutex);
  if (cells.quantised) return find_unpacked(cells, kind) ? void() : allocate_unpacked(view, *cells.device, kind);
  Annex::Shadow& shadow = shadow_of(open_annex(cells), kind);
  if (!shadow.whole) {
    cells.sparse ? allocate_tree(view, kind) : allocate_shadow(cells, *cells.device, kind);
    enlist(*cells.device, cells.annex);
  }
  if (!has_room(shadow, cells)) {
    throw Error(
        ErrorKind::argument,
        fmt::format("another part of this array already has a {}; give one to the whole array first", name(kind)));
  }
  const auto is_same = [&](const View::State& user) { return driver::same_cells(user, cells); };
  if (std::ranges::none_of(shadow.users, is_same)) shadow.users.push_back(without_annex(cells));
}

void set_derivative(const View& view, Derivative kind, const View& cells) {
  require_floats(view, kind);
  if (!driver::is_foreign(view) || view.is_virtual()) {
    throw Error(ErrorKind::argument, "Raddle's own memory keeps its own derivatives; use add_derivative");
  }
  if (cells.element_type() != view.element_type() || cells.layout() != view.layout() ||
      cells.device() != view.device() || !cells.is_writable()) {
    throw Error(ErrorKind::argument,
                fmt::format("a {} must be writable, and have its array's type, shape, strides and device", name(kind)));
  }
  Annex::Shadow shadow{cells, cells.state().address - view.state().address, {without_annex(view.state())}};
  const std::scoped_lock lock(annex_mutex);
  std::swap(shadow_of(open_annex(view.state()), kind), shadow);
}

bool driver::has_derivative(const View& view, Derivative kind) {
  const std::scoped_lock lock(annex_mutex);
  return view.state().quantised ? static_cast<bool>(find_unpacked(view.state(), kind))
                                : find_shadow(view, kind) != nullptr;
}

View find_derivative(const View& view, Derivative kind) {
  const std::scoped_lock lock(annex_mutex);
  if (view.state().quantised) return find_unpacked(view.state(), kind);
  const Annex::Shadow* shadow = find_shadow(view, kind);
  if (shadow == nullptr) return {};
  if (view.is_sparse()) return driver::in_tree(view, shadow->whole.state().annex->tree.lock());
  auto twin = std::make_shared<View::State>(view.state());
  for (runtime::Address* address : {&twin->address, &twin->low, &twin->high}) *address += shadow->offset;
  twin->buffer = shadow->whole.state().buffer;
  twin->annex = shadow->whole.state().annex;
  twin->writable = true;
  return View(std::move(twin));
}

View derivative(const View& view, Derivative kind) {
  View found = find_derivative(view, kind);
  if (!found) lang::fail(ErrorKind::argument, fmt::format("{} has no {}", driver::describe(view), name(kind)));
  return found;
}

void clear_derivatives(const Device& device, Derivative kind) {
  std::vector<View> shadows;
  {
    const std::scoped_lock lock(annex_mutex);
    for (const std::weak_ptr<Annex>& weak : device.state().annexes) {
      const std::shared_ptr<Annex> annex = weak.lock();
      if (annex && shadow_of(*annex, kind).whole) shadows.push_back(driver::owned(shadow_of(*annex, kind).whole));
    }
  }
  for (const View& shadow : shadows) {
    if (shadow) shadow.is_sparse() ? SparseLevel(shadow, LayoutTree::root).deactivate_all() : driver::zero(shadow);
  }
}

void driver::zero(const View& view) { view.fill(std::vector<Bits>(view.element_type().shape.size()).data()); }

void set_name(const View& view, std::string name) {
  const std::scoped_lock lock(annex_mutex);
  if (const auto& quantised = view.state().quantised) {
    for (const auto& component : quantised->components) annex_of(component)->names = {{{}, name}};
    return;
  }
  auto& names = open_annex(view.state()).names;
  std::erase_if(names, [&](const auto& entry) { return driver::same_cells(entry.first, view.state()); });
  names.emplace_back(without_annex(view.state()), std::move(name));
}

std::string driver::describe(const View& view) {
  const std::scoped_lock lock(annex_mutex);
  const auto& quantised = view.state().quantised;
  const Annex& annex = quantised ? *annex_of(quantised->components.front()) : open_annex(view.state());
  for (const auto& [cells, name] : annex.names) {
    if (quantised || may_overlap(cells, view.state())) return fmt::format("the field '{}'", name);
  }
  return "an array";
}

}  // namespace raddle
