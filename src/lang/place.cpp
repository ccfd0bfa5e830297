#include "raddle/lang/place.h"

#include <fmt/core.h>

#include "lang/context.h"
#include "lang/indices.h"

namespace raddle::lang {
namespace {

Expr subscript_vector(ir::Values indices) {
  const Shape shape = Shape::vector(static_cast<int>(indices.size()));
  return {{Scalar::i32, shape}, std::move(indices)};
}

/// The combiner that has the op's effect on truth values.
Opcode on_truth_values(Opcode code) {
  using enum Opcode;
  return code == add || code == max ? bit_or : code == mul || code == min ? bit_and : code == sub ? bit_xor : code;
}

}  // namespace

Place::Place(ir::MemoryId memory, const ValueType& cell_type, Expr cell)
    : memory_(memory),
      scalar_(cell_type.scalar),
      has_component_axis_(cell_type.shape.rank > 0),
      cell_(std::move(cell)) {
  ir::Builder& out = Context::current().builder;
  ir::Values numbers(cell_type.shape.size());
  for (int number = 0; number < std::ssize(numbers); ++number) numbers[number] = out.integer(Scalar::i32, number);
  numbers_ = {{Scalar::i32, cell_type.shape}, std::move(numbers)};
}

std::vector<ir::Values> Place::subscripts() const {
  const ir::Values& numbers = numbers_.components();
  const ir::Values& cell = cell_.components();
  if (scope_ && !Context::current().builder.is_open(scope_)) {
    fail(ErrorKind::syntax, "this variable was declared in a block that has ended; declare it before the block");
  }
  std::vector<ir::Values> all(numbers.size(), cell);
  if (has_component_axis_) {
    for (std::size_t k = 0; k < all.size(); ++k) all[k].push_back(numbers[k]);
  }
  return all;
}

Expr Place::load() const {
  ir::Builder& out = Context::current().builder;
  ir::Values components;
  for (const ir::Values& subscript : subscripts()) components.push_back(out.load(memory_, subscript));
  return {type(), std::move(components)};
}

void Place::store(const Expr& value) const {
  ir::Builder& out = Context::current().builder;
  const std::vector<ir::Values> targets = subscripts();
  const ir::Values components = coerce(value, type()).components();
  for (std::size_t k = 0; k < targets.size(); ++k) out.store(memory_, targets[k], components[k]);
}

Expr Place::atomic(Opcode code, const Expr& value) const {
  const std::vector<ir::Values> targets = subscripts();
  Expr operand = coerce(value, type());
  if (scalar_ == Scalar::u1) code = on_truth_values(code);
  if (code == Opcode::sub) {
    code = Opcode::add;
    operand = apply(Opcode::neg, {operand});
  }
  if (!ir::is_combiner(code) || !ir::admits(ir::info(code).domain, scalar_)) {
    fail(ErrorKind::type, fmt::format("there is no atomic `{}` on {}", name(code), name(scalar_)));
  }
  ir::Builder& out = Context::current().builder;
  ir::Values components = operand.components();
  for (std::size_t k = 0; k < targets.size(); ++k) components[k] = out.atomic(code, memory_, targets[k], components[k]);
  return {type(), std::move(components)};
}

Place Place::element(std::span<const Expr> indices) const {
  const Context& context = Context::current();
  const ir::Value wanted = component_number(type(), indices);
  const ir::Values& numbers = numbers_.components();
  bool is_whole_cell = true;
  for (std::size_t k = 0; k < numbers.size(); ++k)
    is_whole_cell &= context.builder.function().constant(numbers[k]) == k;

  Place part = *this;
  part.numbers_ = is_whole_cell ? context.wrap(wanted) : lang::element(numbers_, indices);
  return part;
}

Place Place::pick(std::span<const int> numbers, Shape shape) const {
  Place part = *this;
  // Picking from a value of the place's own type lets an error name that type.
  const Expr picked = lang::pick({type(), numbers_.components()}, numbers, shape);
  part.numbers_ = {{Scalar::i32, shape}, picked.components()};
  return part;
}

Place declare(const Expr& initial) {
  Context& context = Context::current();
  const int depth = context.builder.depth();
  Place local(context.add_local(initial.type(), depth), initial.type(), subscript_vector({}));
  local.scope_ = context.builder.region_at(depth);
  local.store(initial);
  return local;
}

Place declare_before(int block, const ValueType& type) {
  Context& context = Context::current();
  const int depth = context.block(block).depth;
  Place local(context.add_zeroed_local(type, depth), type, subscript_vector({}));
  local.scope_ = context.builder.region_at(depth);
  return local;
}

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

Place ArrayRef::at(std::span<const Expr> indices) const {
  checked_memory();
  ir::Values flat = flatten_indices(indices, extent_type_);
  if (std::ssize(flat) != rank_) {
    fail(ErrorKind::index, fmt::format("an array of rank {} takes {} {}, not {}", rank_, rank_,
                                       rank_ == 1 ? "index" : "indices", flat.size()));
  }
  return {memory_, element_, subscript_vector(std::move(flat))};
}

}  // namespace raddle::lang
