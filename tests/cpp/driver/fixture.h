#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <numeric>
#include <vector>

#include "raddle/driver/program.h"
#include "raddle/lang/control.h"
#include "support/back_ends.h"
#include "support/fails_with.h"

namespace raddle::test {

using Extents = std::vector<std::int64_t>;
using Ints = std::vector<std::int32_t>;
inline constexpr ValueType i32{Scalar::i32};
inline constexpr ValueType ivec3{Scalar::i32, Shape::vector(3)};

inline Ints counting(std::int64_t size, int first = 0) {
  Ints numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

template <class T = std::int32_t>
std::vector<T> contents(const View& view) {
  std::vector<T> scalars(view.cell_count() * view.element_type().shape.size());
  view.copy_to(scalars.data());
  return scalars;
}

inline View array_of(const Device& device, const Ints& values) {
  View view = View::allocate(device, i32, Extents{std::ssize(values)});
  view.copy_from(values.data());
  return view;
}

/// `stride` counts scalars.
inline View borrow(std::int32_t* first, std::int64_t count, std::int64_t stride = 1, bool writable = true) {
  return View::borrow(first, i32, Extents{count}, Extents{4 * stride}, writable);
}

inline Program traced(const Device& device, const std::function<void(Trace&)>& body) {
  Trace trace(device, "example");
  body(trace);
  return trace.finish();
}

inline std::vector<Argument> arguments(const std::vector<View>& views) {
  std::vector<Argument> all;
  all.reserve(views.size());
  for (const View& view : views) all.push_back({.view = &view});
  return all;
}

inline void launch(const Program& program, const std::vector<View>& views = {}) { program.launch(arguments(views)); }

inline lang::Expr number(std::int64_t value) { return lang::integer_literal(value); }
inline lang::Place at(const lang::ArrayRef& array, const lang::Expr& index) { return array.at({&index, 1}); }

inline void loop(const lang::Expr& end, const std::function<void(const lang::Expr&)>& body,
                 const lang::LoopConfig& config = {}) {
  const lang::Range range{number(0), end};
  body(lang::begin_for({&range, 1}, config).front());
  lang::end_loop();
}

}  // namespace raddle::test
