#include "driver/virtual_transfer.h"

#include <algorithm>

#include "driver/annex.h"
#include "driver/device_of.h"
#include "driver/observer.h"
#include "driver/program_state.h"
#include "driver/quantised_part.h"
#include "driver/sparse_tree.h"
#include "raddle/driver/sparse.h"

namespace raddle::driver::by_kernel {
namespace {

using lang::Expr;

/// The body is given the field's cells.
Program helper(const View& field, const std::string& name,
               const std::function<void(Trace&, const lang::ArrayRef&)>& body) {
  const auto on_cells = [&](Trace& trace) { body(trace, trace.capture(field)); };
  if (const auto& sparse = field.state().sparse) {
    // The same members may be joined in any shape, and one alone is both a scalar and a vector.
    const ValueType& element = field.element_type();
    return sparse->tree->program(element.shape.rank > 0 ? name + " " + to_string(element) : name, sparse->meaning,
                                 on_cells);
  }
  const QuantisedPart& part = *field.state().quantised;
  const std::scoped_lock lock(part.mutex);
  if (!part.programs.contains(name)) part.programs[name] = trace_helper(device_of(field), name, on_cells);
  return part.programs[name];
}

View dense_like(const View& field) { return View::allocate(device_of(field), field.element_type(), field.extents()); }

/// The same, for a copy that autodiff is to follow.
View halfway_from(const View& field) {
  View array = dense_like(field);
  for (const Derivative kind : {Derivative::gradient, Derivative::dual}) {
    if (is_observed(device_of(field)) && has_derivative(field, kind)) add_derivative(array, kind);
  }
  return array;
}

enum class Direction : std::uint8_t { out, into_active, into_all };

/// Between the field and a plain array of its shape.
void copy(const View& field, const View& array, Direction direction) {
  const char* const name = std::array{"copy_out", "copy_into_active", "copy_into_all"}[static_cast<int>(direction)];
  helper(field, name, [&](Trace& trace, const lang::ArrayRef& cells) {
    const lang::ArrayRef plain = trace.array_parameter(array);
    std::vector<lang::Range> all;
    all.reserve(cells.rank());
    for (int axis = 0; axis < cells.rank(); ++axis) {
      all.push_back({cells.origin(axis), lang::apply(Opcode::add, {cells.origin(axis), cells.extent(axis)})});
    }
    const std::vector<Expr> theirs = direction == Direction::into_all ? lang::begin_for(all) : begin_for_virtual(field);
    std::vector<Expr> ours = theirs;
    for (int axis = 0; axis < cells.rank(); ++axis)
      ours[axis] = lang::apply(Opcode::sub, {theirs[axis], cells.origin(axis)});
    direction == Direction::out ? plain.at(ours).store(cells.at(theirs).load())
                                : cells.at(theirs).store(plain.at(ours).load());
    lang::end_loop();
  }).launch(std::array{Argument{.view = &array}});
}

bool is_placed_apart(const View::State& field) {
  if (field.sparse) return field.sparse->meaning.members.size() > 1;
  const std::vector<QuantisedPart::Component>& components = field.quantised->components;
  return std::ranges::any_of(components, [&](const QuantisedPart::Component& component) {
    return component.words.is_sparse() && !same_cells(component.words.state(), components[0].words.state());
  });
}

/// Components that were placed apart may be active in different cells, so each is copied on its own.
void copy_active(const View& field, const View& array, Direction direction) {
  if (!is_placed_apart(field.state())) return copy(field, array, direction);
  for (int number = 0; number < field.element_type().shape.size(); ++number) {
    copy(field.component(number), array.component(number), direction);
  }
}

}  // namespace

Program trace_helper(const Device& device, const std::string& name, const std::function<void(Trace&)>& body) {
  Trace trace(device, name);
  lang::set_bounds(Bounds::unchecked);
  body(trace);
  Program helper = trace.finish();
  if (const std::optional<Program>& unlowered = helper.state().unlowered) unlowered->state().purpose = Purpose::host;
  return helper;
}

std::vector<Expr> index_parameters(Trace& trace, std::size_t count) {
  std::vector<Expr> indices(count);
  for (Expr& index : indices) index = trace.value_parameter({Scalar::i32});
  return indices;
}

std::vector<Argument> index_arguments(std::span<const std::int64_t> indices) {
  std::vector<Argument> arguments;
  for (const std::int64_t index : indices) arguments.push_back({static_cast<Bits>(index)});
  return arguments;
}

void add_arguments(std::vector<Argument>& arguments, const ValueType& type, const void* cell) {
  for (std::ptrdiff_t number = 0; number < type.shape.size(); ++number) {
    arguments.push_back(
        {read_bits(type.scalar, static_cast<const std::byte*>(cell) + (number * byte_size(type.scalar)))});
  }
}

void download(const View& field, void* host) {
  const View array = dense_like(field);
  copy_active(field, array, Direction::out);
  array.copy_to(host);
}

void upload(const View& field, const void* host) {
  const View array = dense_like(field);
  array.copy_from(host);
  copy_active(field, array, Direction::into_active);
}

void assign(const View& to, const View& from) {
  View array = from;
  if (from.is_virtual()) {
    array = halfway_from(from);
    // Only active cells are copied, and the others would keep what an earlier replay left.
    if (Route::of(device_of(from).state()).recording != nullptr) zero(array);
    copy_active(from, array, Direction::out);
  } else if (!from.state().is_plain) {
    array = halfway_from(from);
    array.assign(from);
  }
  to.is_virtual() ? copy(to, array, Direction::into_all) : to.assign(array);
}

void fill(const View& field, const void* cell) {
  if (is_placed_apart(field.state())) {
    const auto& [scalar, shape] = field.element_type();
    const auto* component = static_cast<const std::byte*>(cell);
    for (int number = 0; number < shape.size(); ++number, component += byte_size(scalar)) {
      fill(field.component(number), component);
    }
    return;
  }
  std::vector<Argument> arguments;
  add_arguments(arguments, field.element_type(), cell);
  helper(field, "fill", [&](Trace& trace, const lang::ArrayRef& cells) {
    const Expr value = trace.value_parameter(field.element_type());
    cells.at(begin_for_virtual(field)).store(value);
    lang::end_loop();
  }).launch(arguments);
}

void read(const View& field, std::span<const std::int64_t> subscript, void* cell) {
  check_subscript(field.state(), subscript);
  const ValueType& type = field.element_type();
  std::vector<Bits> components(type.shape.size());
  helper(field, "read", [&](Trace& trace, const lang::ArrayRef& cells) {
    trace.add_result(type).store(cells.at(index_parameters(trace, subscript.size())).load());
  }).launch(index_arguments(subscript), components);
  for (std::size_t number = 0; number < components.size(); ++number) {
    write_bits(type.scalar, components[number], static_cast<std::byte*>(cell) + (number * byte_size(type.scalar)));
  }
}

void write(const View& field, std::span<const std::int64_t> subscript, const void* cell) {
  check_subscript(field.state(), subscript);
  std::vector<Argument> arguments = index_arguments(subscript);
  add_arguments(arguments, field.element_type(), cell);
  helper(field, "write", [&](Trace& trace, const lang::ArrayRef& cells) {
    const lang::Place place = cells.at(index_parameters(trace, subscript.size()));
    place.store(trace.value_parameter(field.element_type()));
  }).launch(arguments);
}

}  // namespace raddle::driver::by_kernel
