#include "algorithms/library_kernel.h"

#include <fmt/format.h>

#include "driver/device_of.h"
#include "driver/device_state.h"
#include "driver/view_state.h"

namespace raddle::algorithms {
namespace {

Scalar type_of(const Number& number) { return std::array{Scalar::i64, Scalar::f32, Scalar::f64}[number.index()]; }

std::string key_of(std::string_view name, const std::vector<View>& arrays, const std::vector<Number>& numbers) {
  std::string key(name);
  const auto append = [&](std::initializer_list<std::int64_t> words) {
    key.append(reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(std::int64_t));
  };
  append({std::ssize(arrays), std::ssize(numbers)});
  for (const Number& number : numbers) append({static_cast<int>(type_of(number))});
  for (const View& array : arrays) {
    const auto [scalar, shape] = array.element_type();
    append({static_cast<int>(scalar), shape.rank, shape.rows, shape.columns, shape.is_complex, array.rank(),
            needs_wide_indices(array), array.state().is_plain});
    if (array.state().is_plain) continue;
    for (const Layout::Axis& axis : array.layout().axes) {
      append({axis.origin, std::ssize(axis.digits)});
      for (const auto& [extent, stride] : axis.digits) append({extent, stride});
    }
  }
  return key;
}

Program trace_of(const Device& device, std::string_view name, const std::vector<View>& arrays,
                 const std::vector<Number>& numbers, const std::function<void(const Parameters&)>& body) {
  Trace trace(Device::State::unowned(device), std::string(name));
  Parameters parameters{.add_result = [&](const ValueType& type) { return trace.add_result(type); }};
  for (const View& array : arrays) {
    parameters.arrays.emplace_back(array.state().is_plain ? trace.array_parameter(array)
                                                          : trace.field_parameter(array));
  }
  for (const Number& number : numbers) parameters.numbers.push_back(trace.value_parameter({type_of(number)}));
  body(parameters);
  return trace.finish();
}

}  // namespace

lang::Place Cells::at(std::vector<lang::Expr> indices) const {
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    indices[axis] = lang::apply(Opcode::add, {indices[axis], array_.origin(axis)});
  }
  return array_.at(indices);
}

lang::Expr Cells::zero() const { return lang::coerce(lang::boolean(false), array_.element_type()); }

void Cells::for_each(const std::function<void(const std::vector<lang::Expr>&)>& body) const {
  std::vector<lang::Range> ranges(array_.rank());
  for (int axis = 0; axis < array_.rank(); ++axis) ranges[axis] = {lang::integer(Scalar::i32, 0), array_.extent(axis)};
  body(lang::begin_for(ranges));
  lang::end_loop();
}

std::vector<Bits> launch_for_bits(std::string_view name, const std::vector<View>& arrays,
                                  const std::vector<Number>& numbers,
                                  const std::function<void(const Parameters&)>& body) {
  const Device& device = device_of(arrays.front());
  const Program program = [&] {
    std::string key = key_of(name, arrays, numbers);
    Device::State& state = device.state();
    const std::scoped_lock lock(state.library_mutex);
    if (const auto known = state.library.find(key); known != state.library.end()) return known->second;
    return state.library.emplace(std::move(key), trace_of(device, name, arrays, numbers, body)).first->second;
  }();

  std::vector<Argument> arguments;
  arguments.reserve(arrays.size() + numbers.size());
  for (const View& array : arrays) arguments.push_back({.view = &array});
  for (const Number& number : numbers) {
    arguments.push_back({std::visit(
        [&](const auto& value) { return read_bits(type_of(number), reinterpret_cast<const std::byte*>(&value)); },
        number)});
  }
  std::vector<Bits> results;
  for (const ValueType& type : program.result_types()) results.resize(results.size() + type.shape.size());
  program.launch(arguments, results);
  return results;
}

void launch(std::string_view name, const std::vector<View>& arrays, const std::vector<Number>& numbers,
            const std::function<void(const Parameters&)>& body) {
  launch_for_bits(name, arrays, numbers, body);
}

void reject_overlap(const View& a, const View& b, std::string_view roles) {
  if (driver::may_overlap(a.state(), b.state())) reject(fmt::format("{} must not overlap", roles));
}

bool is_gpu(const Device& device) { return device.state().is_gpu(); }

const Device& device_of(const View& view) {
  if (Trace::is_active()) lang::fail(ErrorKind::syntax, "this launches kernels of its own, so a kernel cannot call it");
  return driver::device_of(view);
}

std::int64_t length_of(const View& view, std::string_view role) {
  if (view.rank() != 1) reject(fmt::format("{} must have one axis, not {}", role, view.rank()));
  return view.cell_count();
}

View allocate(const Device& device, const ValueType& element, std::int64_t length) {
  return View::allocate(device, element, {&length, 1});
}

}  // namespace raddle::algorithms
