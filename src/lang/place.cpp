#include "raddle/lang/place.h"

#include <fmt/core.h>

#include "lang/context.h"
#include "lang/indices.h"
#include "raddle/lang/gradient.h"
#include "raddle/lang/report.h"

namespace raddle::lang {
namespace {

Expr no_subscript() { return {{Scalar::i32, Shape::vector(0)}, {}}; }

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

void Place::check_scope() const {
  const ir::Builder& out = Context::current().builder;
  if ((scope_ && !out.is_open(scope_)) || (in_range_ && !out.is_visible(in_range_))) {
    Context::current().reject_out_of_scope(
        "this variable was declared in a block that has ended; declare it before the block");
  }
}

template <class Access>
ir::Values Place::for_each_component(bool has_result, const Access& access) const {
  ir::Builder& out = Context::current().builder;
  const ir::Values& numbers = numbers_.components();
  ir::Values subscript = cell_.components();
  check_scope();
  if (has_component_axis_) subscript.emplace_back();
  const auto run = [&] {
    ir::Values results;
    for (std::size_t k = 0; k < numbers.size(); ++k) {
      if (has_component_axis_) subscript.back() = numbers[k];
      if (const ir::Value result = access(out, k, subscript)) results.push_back(result);
    }
    return results;
  };
  if (!in_range_) return run();
  return out.if_(in_range_, run, [&] { return ir::Values(has_result ? numbers.size() : 0, out.constant(scalar_, 0)); });
}

Expr Place::converted(const Expr& value, std::string_view operation) const {
  const Expr result = coerce(value, type());
  if (promote(value.scalar(), scalar_) == scalar_) return result;
  const ir::Builder& out = Context::current().builder;
  for (const ir::Value component : value.components()) {
    const ir::Interval range = out.range(component);
    const bool fits = is_float(scalar_) ? out.function().constant(component).has_value()
                                        : range.is_known() && range.wrapped_to(scalar_) == range;
    if (fits) continue;
    warn(fmt::format("this {} may lose precision: {} into {}", operation, name(value.scalar()), name(scalar_)));
    break;
  }
  return result;
}

Expr Place::load() const {
  if (in_range_ && is_large()) {
    return if_in_range(integer(scalar_, 0), [](const Place& cell, const Expr& /*operand*/) { return cell.load(); });
  }
  const Expr value(type(), for_each_component(true, [&](ir::Builder& out, std::size_t /*k*/, const ir::Values& cell) {
                     return out.load(memory_, cell);
                   }));
  const Context& context = Context::current();
  const auto stop = context.stopped.find(memory_.index);
  return stop != context.stopped.end() && context.builder.is_open(stop->second) ? stop_gradient(value) : value;
}

void Place::store(const Expr& value) const {
  const Expr stored = converted(value, "store");
  const ir::Values& components = stored.components();
  const std::vector<bool> is_stored = is_large() ? store_by_loop(stored) : std::vector<bool>(components.size());
  for_each_component(false, [&](ir::Builder& out, std::size_t k, const ir::Values& subscript) {
    if (!is_stored[k]) out.store(memory_, subscript, components[k]);
    return ir::Value{};
  });
  Context& context = Context::current();
  if (context.builder.function()[memory_].space == ir::Space::frame && context.parallel_loop() != nullptr) {
    warn("iterations race to assign this variable, which is declared outside the parallel loop; use an atomic");
  }
}

Expr Place::update(Opcode combiner, std::span<const Expr> operands) const {
  if (type().shape.is_complex && combiner != Opcode::add) {
    fail(ErrorKind::type, "the only atomics on complex numbers are addition and subtraction");
  }
  if (operands.size() == 1 && is_large() && !relaxed_) {
    if (const std::optional<Expr> old = update_by_loop(combiner, operands[0])) return *old;
  }
  const ir::Type result = scalar_;
  std::vector<const ir::Values*> sources;
  for (const Expr& operand : operands) sources.push_back(&operand.components());
  return {type(), for_each_component(true, [&](ir::Builder& out, std::size_t k, const ir::Values& subscript) {
            ir::Values all;
            for (const ir::Values* source : sources) all.push_back((*source)[k]);
            all.insert(all.end(), subscript.begin(), subscript.end());
            return out
                .emit(Opcode::atomic, {&result, 1}, all, {.memory = memory_, .combiner = combiner, .relaxed = relaxed_})
                .result();
          })};
}

Expr Place::atomic(Opcode code, const Expr& value) const {
  Expr operand = converted(value, "atomic update");
  if (scalar_ == Scalar::u1) code = on_truth_values(code);
  if (code == Opcode::sub) {
    code = Opcode::add;
    operand = apply(Opcode::neg, {operand});
  }
  if ((!ir::is_combiner(code) && code != Opcode::replace) || !ir::admits(ir::info(code).domain, scalar_)) {
    fail(ErrorKind::type, fmt::format("there is no atomic `{}` on {}", name(code), name(scalar_)));
  }
  return update(code, {&operand, 1});
}

Expr Place::atomic_load() const { return update(Opcode::keep, std::array{coerce(integer(scalar_, 0), type())}); }

Expr Place::compare_and_swap(const Expr& expected, const Expr& value) const {
  return update(Opcode::replace_if, std::array{converted(value, "atomic update"), coerce(expected, type())});
}

Place Place::relaxed(Scope scope) const {
  Place place = *this;
  place.relaxed_ = scope;
  return place;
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

Place Place::line(int axis, const Expr& index) const {
  Place part = *this;
  part.numbers_ = gather_line(type(), axis, index, [&](std::span<const Expr> at) { return element(at).numbers_; });
  return part;
}

Place Place::pick(std::span<const int> numbers, Shape shape) const {
  Place part = *this;
  // Picking from a value of the place's own type lets an error name that type.
  const Expr picked = lang::pick({type(), numbers_.components()}, numbers, shape);
  part.numbers_ = {{Scalar::i32, shape}, picked.components()};
  return part;
}

bool Place::is_private() const {
  Context& context = Context::current();
  const ir::Space space = context.builder.function()[memory_].space;
  return space == ir::Space::local || (space == ir::Space::frame && context.parallel_loop() == nullptr);
}

bool Place::overlaps(const Place& other) const {
  if (memory_ != other.memory_) return false;
  const ir::Function& function = Context::current().builder.function();
  for (const ir::Value ours : numbers_.components()) {
    for (const ir::Value theirs : other.numbers_.components()) {
      if (ours == theirs || !function.constant(ours) || !function.constant(theirs)) return true;
    }
  }
  return false;
}

Place declare(const Expr& initial) {
  Context& context = Context::current();
  const int depth = context.builder.depth();
  Place local(context.add_local(initial.type(), depth), initial.type(), no_subscript());
  local.scope_ = context.builder.region_at(depth);
  local.store(initial);
  return local;
}

Place declare_before(int block, const ValueType& type) {
  Context& context = Context::current();
  const int depth = context.block(block).depth;
  Place local(context.add_zeroed_local(type, depth), type, no_subscript());
  local.scope_ = context.builder.region_at(depth);
  return local;
}

}  // namespace raddle::lang
