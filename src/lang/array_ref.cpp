#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lang/context.h"
#include "lang/indices.h"
#include "raddle/lang/report.h"

namespace raddle::lang {

Bounds set_bounds(Bounds bounds) { return std::exchange(Context::current().settings.bounds, bounds); }

ArrayRef::ArrayRef(ir::MemoryId memory, ValueType element, int rank, Scalar extent_type)
    : memory_(memory), element_(element), rank_(rank), extent_type_(extent_type), trace_(Context::current().serial) {}

const ir::Memory& ArrayRef::checked_memory() const {
  const Context& context = Context::current();
  if (trace_ != context.serial) fail(ErrorKind::syntax, "this array is a parameter of another kernel");
  return context.builder.function()[memory_];
}

const Layout::Axis& ArrayRef::checked_axis(int axis) const {
  if (axis < 0 || axis >= rank_) {
    fail(ErrorKind::index, fmt::format("axis {} is out of range for an array of rank {}", axis, rank_));
  }
  return checked_memory().layout.axes[axis];
}

Expr ArrayRef::origin(int axis) const { return integer(extent_type_, checked_axis(axis).origin); }

Expr ArrayRef::extent(int axis) const {
  if (const std::int64_t known = checked_axis(axis).extent(); known != dynamic) return integer(extent_type_, known);
  const Context& context = Context::current();
  const ir::Value passed = context.builder.param(extent_type_, checked_memory().extent_slot(axis));
  return context.wrap(context.builder.apply(Opcode::max, passed, 0));  // Tells range analysis the sign.
}

ArrayRef ArrayRef::with(Bounds bounds) const {
  ArrayRef array = *this;
  array.bounds_ = bounds;
  return array;
}

Place ArrayRef::at(std::span<const Expr> indices) const {
  using enum Opcode;
  checked_memory();
  const Bounds bounds = bounds_.value_or(Context::current().settings.bounds);
  // An index is checked before it is narrowed.
  Scalar type = extent_type_;
  for (const Expr& index : indices) {
    if (bounds != Bounds::unchecked && promote(index.scalar(), Scalar::i32) != Scalar::i32) type = Scalar::i64;
  }
  ir::Values flat = flatten_indices(indices, type);
  if (std::ssize(flat) != rank_) {
    fail(ErrorKind::index, fmt::format("an array of rank {} takes {} {}, not {}", rank_, rank_,
                                       rank_ == 1 ? "index" : "indices", flat.size()));
  }
  Expr cell({type, Shape::vector(rank_)}, std::move(flat));
  if (bounds == Bounds::unchecked || rank_ == 0) return {memory_, element_, cell};

  std::vector<Expr> origins;
  std::vector<Expr> extents;
  for (int axis = 0; axis < rank_; ++axis) {
    origins.push_back(origin(axis));
    extents.push_back(extent(axis));
  }
  const Expr first = compose(cell.shape(), origins);
  const Expr shape = compose(cell.shape(), extents);
  const Expr last = apply(add, {first, apply(sub, {shape, integer(extent_type_, 1)})});
  if (bounds == Bounds::clamped) {
    return {memory_, element_, cast(apply(max, {apply(min, {cell, last}), first}), extent_type_)};
  }
  const Expr in_range = lang::reduce(bit_and, apply(bit_and, {apply(le, {first, cell}), apply(le, {cell, last})}));
  std::vector<Piece> message{{"index ", cell}, {" is out of range for an array of shape ", shape}};
  const std::vector<Layout::Axis>& axes = checked_memory().layout.axes;
  if (std::ranges::any_of(axes, [](const Layout::Axis& axis) { return axis.origin != 0; })) {
    message.push_back({" that starts at ", first});
  }
  check(in_range, ErrorKind::assertion, message);
  Place place(memory_, element_, cast(cell, extent_type_));
  place.in_range_ = Context::unwrap(in_range);
  return place;
}

}  // namespace raddle::lang
