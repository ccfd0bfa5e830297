#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lang/context.h"
#include "lang/indices.h"
#include "raddle/lang/report.h"

namespace raddle::lang {
namespace {

/// An integer, in the type or in a wider one if it needs that.
Expr as_position(const Expr& value, Scalar type) {
  if (is_float(value.scalar()) || value.shape().rank > 0) {
    fail(ErrorKind::type, fmt::format("a slice is made of integers, not {}", to_string(value.type())));
  }
  return cast(value, promote(value.scalar(), Scalar::i32) == Scalar::i32 ? type : Scalar::i64);
}

void check_step(std::int64_t step) {
  if (step == 0 || step < -INT32_MAX || step > INT32_MAX) {
    fail(ErrorKind::index, fmt::format("a slice cannot have a step of {}", step));
  }
}

}  // namespace

struct ArrayRef::Window {
  ArrayRef whole;
  int axis;
  Expr start;
  std::optional<Expr> length;  ///< None if the axis is dropped.
  std::int64_t step = 1;

  [[nodiscard]] int axis_of_whole(int ours) const { return !length && ours >= axis ? ours + 1 : ours; }
};

Bounds set_bounds(Bounds bounds) { return std::exchange(Context::current().settings.bounds, bounds); }

ArrayRef::ArrayRef(ir::MemoryId memory, ValueType element, int rank, Scalar extent_type)
    : memory_(memory), element_(element), rank_(rank), extent_type_(extent_type), trace_(Context::current().serial) {}

const ir::Memory& ArrayRef::checked_memory() const {
  const Context& context = Context::current();
  if (trace_ != context.serial) fail(ErrorKind::syntax, "this array is a parameter of another kernel");
  if (const auto owner = context.owners.find(memory_.index);
      owner != context.owners.end() && !context.builder.is_open(owner->second)) {
    fail(ErrorKind::syntax, "a shared array can be used only in the parallel loop that declares it");
  }
  return context.builder.function()[memory_];
}

void ArrayRef::check_axis(int axis) const {
  if (axis < 0 || axis >= rank_) {
    fail(ErrorKind::index, fmt::format("axis {} is out of range for an array of rank {}", axis, rank_));
  }
}

bool ArrayRef::has_origins() const {
  return !window_ &&
         std::ranges::any_of(checked_memory().layout.axes, [](const Layout::Axis& axis) { return axis.origin != 0; });
}

bool ArrayRef::is_unchecked() const {
  if (bounds_) return bounds_ == Bounds::unchecked;
  return Context::current().settings.bounds == Bounds::unchecked && (!window_ || window_->whole.is_unchecked());
}

Expr ArrayRef::origin(int axis) const {
  check_axis(axis);
  return integer(extent_type_, window_ ? 0 : checked_memory().layout.axes[axis].origin);
}

Expr ArrayRef::extent(int axis) const {
  check_axis(axis);
  if (window_) {
    const std::optional<Expr>& length = window_->length;
    return length && axis == window_->axis ? *length : window_->whole.extent(window_->axis_of_whole(axis));
  }
  const std::int64_t known = checked_memory().layout.axes[axis].extent();
  if (known != dynamic) return integer(extent_type_, known);
  const Context& context = Context::current();
  const ir::Value passed = context.builder.param(extent_type_, checked_memory().extent_slot(axis));
  return context.wrap(context.builder.apply(Opcode::max, passed, 0));  // Tells range analysis the sign.
}

std::optional<std::int64_t> ArrayRef::stride(int axis) const {
  check_axis(axis);
  if (window_) {
    const int theirs = window_->axis_of_whole(axis);
    const std::optional<std::int64_t> whole = window_->whole.stride(theirs);
    return whole && theirs == window_->axis ? *whole * window_->step : whole;
  }
  const std::vector<Layout::Digit>& digits = checked_memory().layout.axes[axis].digits;
  return digits.size() == 1 && digits[0].stride != dynamic ? std::optional(digits[0].stride) : std::nullopt;
}

ArrayRef ArrayRef::with(Bounds bounds) const {
  ArrayRef array = *this;
  array.bounds_ = bounds;
  return array;
}

ArrayRef ArrayRef::part(Window window) const {
  check_axis(window.axis);
  ArrayRef array = *this;
  if (!window.length) --array.rank_;
  array.window_ = std::make_shared<const Window>(std::move(window));
  return array;
}

ArrayRef ArrayRef::slice(const Expr& start, const Expr& length, int axis, std::int64_t step) const {
  check_step(step);
  Expr count = apply(Opcode::max, {as_position(length, extent_type_), integer(extent_type_, 0)});
  // A slice may overhang the array, by more than its indices can count.
  if (count.scalar() != extent_type_) count = apply(Opcode::min, {count, integer(extent_type_, INT32_MAX)});
  return part({*this, axis, as_position(start, extent_type_), cast(count, extent_type_), step});
}

ArrayRef ArrayRef::select(const Expr& index, int axis) const {
  return part({*this, axis, as_position(index, extent_type_)});
}

ArrayRef ArrayRef::clip(const std::optional<Expr>& start, const std::optional<Expr>& stop, int axis,
                        std::int64_t step) const {
  using enum Opcode;
  check_step(step);
  const auto number = [&](std::int64_t value) { return integer(extent_type_, value); };
  const Expr size = extent(axis);
  const Expr lowest = number(step > 0 ? 0 : -1);
  const Expr highest = apply(add, {size, lowest});
  const auto position = [&](const std::optional<Expr>& bound, bool is_low) {
    if (!bound) return is_low ? lowest : highest;
    const Expr given = as_position(*bound, extent_type_);
    const Expr wrapped = lang::select(apply(lt, {given, number(0)}), apply(add, {given, size}), given);
    return cast(apply(max, {apply(min, {wrapped, highest}), lowest}), extent_type_);
  };
  const Expr first = position(start, step > 0);
  const Expr distance = apply(sub, {position(stop, step < 0), first});
  const Expr length = apply(neg, {apply(floor_div, {apply(neg, {distance}), number(step)})});
  return slice(apply(add, {origin(axis), first}), step == 1 ? distance : length, axis, step);
}

Place ArrayRef::place_of(const Expr& cell) const {
  if (!window_) return {memory_, element_, cell};
  const auto& [whole, axis, start, length, step] = *window_;
  std::vector<Expr> indices(whole.rank_, start);
  for (int ours = 0; ours < rank_; ++ours) {
    const int theirs = window_->axis_of_whole(ours);
    const Expr distance = apply(Opcode::mul, {component(cell, ours), integer(extent_type_, theirs == axis ? step : 1)});
    indices[theirs] = apply(Opcode::add, {theirs == axis ? start : whole.origin(theirs), distance});
  }
  return (bounds_ ? whole.with(*bounds_) : whole).at(indices);
}

Place ArrayRef::at(std::span<const Expr> indices) const {
  using enum Opcode;
  checked_memory();
  const Bounds bounds = bounds_.value_or(Context::current().settings.bounds);
  const Scalar type = subscript_type(indices, extent_type_, bounds);
  ir::Values flat = flatten_indices(indices, type);
  if (std::ssize(flat) != rank_) {
    fail(ErrorKind::index, fmt::format("an array of rank {} takes {} {}, not {}", rank_, rank_,
                                       rank_ == 1 ? "index" : "indices", flat.size()));
  }
  Expr cell({type, Shape::vector(rank_)}, std::move(flat));
  if (bounds == Bounds::unchecked || rank_ == 0) return place_of(cell);

  std::vector<Expr> origins;
  std::vector<Expr> extents;
  for (int axis = 0; axis < rank_; ++axis) {
    origins.push_back(origin(axis));
    extents.push_back(extent(axis));
  }
  const Expr first = compose(cell.shape(), origins);
  const Expr shape = compose(cell.shape(), extents);
  const Expr last = apply(add, {first, apply(sub, {shape, integer(extent_type_, 1)})});
  const Context& context = Context::current();
  const auto guarded = [&](const Expr& subscript, const Expr& exists) {
    Place place = place_of(cast(subscript, extent_type_));
    const ir::Value both =
        Context::unwrap(place.in_range_ ? apply(bit_and, {exists, context.wrap(place.in_range_)}) : exists);
    if (context.builder.function().constant(both) != 1) place.in_range_ = both;
    return place;
  };
  if (bounds == Bounds::clamped) {
    const Expr has_cells = lang::reduce(bit_and, apply(lt, {integer(extent_type_, 0), shape}));
    return guarded(apply(max, {apply(min, {cell, last}), first}), has_cells);
  }
  const Expr in_range = lang::reduce(bit_and, apply(bit_and, {apply(le, {first, cell}), apply(le, {cell, last})}));
  std::vector<Piece> message{{"index ", cell}, {" is out of range for an array of shape ", shape}};
  if (has_origins()) message.push_back({" that starts at ", first});
  check(in_range, ErrorKind::assertion, message);
  return guarded(cell, in_range);
}

}  // namespace raddle::lang
