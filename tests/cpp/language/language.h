// One suite for the C++ embedded language, run on every back end.
#pragma once

#include "raddle/raddle.h"
#include "support/back_ends.h"

namespace raddle::test {

class Language : public BackEndTest {
 protected:
  /// `body(inputs...)`, worked out three ways that must agree: by folding constants, in serial code, and on the
  /// lanes of a parallel loop.
  template <class Body, class... Inputs>
  static auto evaluate(const Body& body, const Inputs&... inputs) {
    using Result = decltype(body(std::declval<Value<Inputs>>()...))::Held;
    constexpr int lanes = 37;
    const Device device = exact_device();
    const Field<Result> results(device, {lanes + 2});
    const std::tuple<Field<Inputs>...> fields{filled(device, lanes, inputs)...};
    Kernel<void()>(device, [&] {
      const auto from_cell = [&](const Value<int>& i) {
        return std::apply([&](const auto&... field) { return body(Value(field[i])...); }, fields);
      };
      results[lanes] = body(Value<Inputs>(inputs)...);
      results[lanes + 1] = from_cell(0);
      parallel_for(lanes, [&](const Value<int>& i) { results[i] = from_cell(i); });
    })();
    expect_uniform(results.view());
    return results.get({0});
  }

  template <class T>
  static Field<T> filled(const Device& device, int size, const T& value) {
    Field<T> field(device, {size});
    field.fill(value);
    return field;
  }

 private:
  static void expect_uniform(const View& cells);
};

}  // namespace raddle::test
