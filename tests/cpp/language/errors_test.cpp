// Errors are found while tracing or launching, before any back end is involved.
#include <gtest/gtest.h>

#include "raddle/raddle.h"

namespace raddle::test {
namespace {

using Int = Value<int>;

const Device& device() {
  static const Device interpreter(Arch::interpreter);
  return interpreter;
}

Error error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::internal, "nothing was thrown"};
}

/// The error must name the line that the action is written on.
void expect_located(const std::function<void()>& action, std::string_view message, const embed::Where& where) {
  const Error error = error_from(action);
  SCOPED_TRACE(where.line());
  EXPECT_NE(error.message().find(message), std::string::npos) << error.what();
  ASSERT_FALSE(error.locations().empty());
  EXPECT_EQ(error.locations()[0].file, where.file_name());
  EXPECT_EQ(error.locations()[0].line, where.line());
}

void on_host(std::string_view message, const std::function<void()>& action,
             const embed::Where& where = embed::Where::current()) {
  expect_located(action, message, where);
}

void in_kernel(std::string_view message, const std::function<void()>& body,
               const embed::Where& where = embed::Where::current()) {
  expect_located([&] { Kernel<void()>(device(), body)(); }, message, where);
}

TEST(Errors, OperatorsAndFunctionsNameTheirLine) {
  const Field<vec3> v(device(), {4});
  const Field<mat<float, 2, 3>, 2> m(device(), {4, 4});
  in_kernel("differ in shape: vector(3, f32) and vector(2, f32)", [&] { v[0] + vec2{}; });
  in_kernel("`bit_and` takes integers, not f32", [&] { 1 & v[0]; });
  in_kernel("`sin` takes floats, not i32", [] { sin(Int(1)); });
  in_kernel("expected 3 components, not 2", [&] { v[0] = {1, 2}; });
  in_kernel("out of range", [&] { v[0][3]; });
  in_kernel("takes 2 indices, not 1", [&] { m[0]; });
  in_kernel("no atomic `bit_or` on f32", [&] { v[0] |= 1; });
  in_kernel("their widths differ", [&] { bit_cast<double>(v[0]); });
  in_kernel("cannot multiply", [&] { matmul(v[0], m(0, 0)); });
  in_kernel("dot needs vectors of one length, but got vector(2, f32)", [&] { dot(v[0], vec2{}); });
  in_kernel("cross needs vectors of 2 or 3", [&] { cross(m(0, 0), v[0]); });
  in_kernel("outer_product needs vectors", [&] { outer_product(v[0], 1); });
  in_kernel("normalized needs a vector", [&] { normalized(m(0, 0)); });
  in_kernel("trace needs a square matrix", [&] { trace(m(0, 0)); });
  in_kernel("inverse needs a square matrix of at most 4 rows", [&] { inverse(m(0, 0)); });
  in_kernel("svd needs a 2x2 or 3x3 matrix, but got matrix(2, 3, f32)", [&] { svd(m(0, 0)); });
  in_kernel("frexp needs a float", [] { frexp(Int(1)); });
  in_kernel("randn needs a float type", [] { randn<int>(); });
  in_kernel("a complex function needs a vector of 2", [&] { cconj(v[0]); });
  in_kernel("rotation2d needs a scalar", [&] { rotation2d(v[0]); });
  in_kernel("index 4 is outside [0, 4) on axis 0", [&] { v[4] = 1; });
}

TEST(Errors, ValuesStayInTheirBlockAndKernel) {
  std::optional<Int> value;
  std::optional<Ref<int>> variable;
  const auto leak = [&] {
    for_(3, [&](const Int& i) {
      value.emplace(i);
      variable.emplace(Var(i));
    });
  };
  in_kernel("computed in a block that has ended", [&] { leak(), std::ignore = *value == 1; });
  in_kernel("declared in a block that has ended", [&] { leak(), *variable = 1; });
  in_kernel("computed in another kernel", [&] { -*value; });
  in_kernel("computed in another kernel", [&] { std::ignore = address_of(*variable); });
}

TEST(Errors, ControlFlowOutOfPlace) {
  const auto nothing = [](const auto&...) {};
  in_kernel("must be inside a loop", [] { break_(); });
  in_kernel("cannot break or return out of a parallel loop", [] { parallel_for(2, [](auto) { return_(); }); });
  in_kernel("parallel_for cannot stand inside", [&] { for_(2, [&](auto) { parallel_for(2, nothing); }); });
  in_kernel("may need 64-bit indices", [&] { parallel_for(std::int64_t{1} << 40, nothing); });
  in_kernel("cannot have steps", [&] { for_(grid(2, Range(0, 4, 2)), nothing); });
  in_kernel("from 1 to 1024 threads", [&] { parallel_for(2, nothing, {.block_size = 2000}); });
  in_kernel("return_ needs 0 values here, not 1", [] { return_(1); });
  on_host("must be inside a Kernel or a Function", [] { Trace(device(), "bare"), return_(); });
}

TEST(Errors, ListTheCallsThatLedThere) {
  const int first_line = __LINE__;
  const Function inner = [](const Int& x) { return cos(x); };
  const Function outer = [&](const Int& x) { return inner(x); };
  const Error error = error_from([&] { Kernel(device(), [&] { outer(1); })(); });
  ASSERT_EQ(error.locations().size(), 3);
  for (int depth = 0; depth < 3; ++depth) EXPECT_EQ(error.locations()[depth].line, first_line + 1 + depth);
}

TEST(Errors, LaunchesNameTheirLine) {
  const Field<float> field(device(), {2});
  const Field<float> shifted(device(), {2}, {1});
  const Kernel clear = [](const Array<float>& x) { x[0] = 0; };
  const std::vector<float> constant(2);
  on_host("must be told its device", [&] { clear(constant); });
  on_host("is read-only, but the kernel writes it", [&] { clear.on(device())(constant); });
  on_host("belongs to a different device", [&] { clear.on(Device(Arch::interpreter))(field); });
  on_host("must be passed as a field", [&] { clear(shifted); });
  on_host("only inside a kernel", [&] { field[0] = 1; });
  in_kernel("a kernel cannot launch a kernel", [&] { clear(field); });
}

TEST(Errors, FieldsCheckTheHost) {
  const Field<float> field(device(), {2});
  const auto message = [](const std::function<void()>& action) { return error_from(action).message(); };
  EXPECT_EQ(message([&] { field.copy_from(std::vector<float>(3)); }), "the field has 2 cells, not 3");
  EXPECT_EQ(message([&] { std::ignore = field.extent(1); }), "axis 1 is out of range for a field of rank 1");
  EXPECT_EQ(message([&] { Field<int, 2>(field.view()); }), "expected cells of i32 in rank 2, not of f32 in rank 1");
  EXPECT_EQ(message([&] { std::ignore = Field<int>(device(), {1}, {std::int64_t{1} << 32}).origin(0); }),
            "4294967296 does not fit in an int; ask the field's view()");
  EXPECT_EQ(message([&] { Kernel(device(), [&] { field.fill(1); })(); }),
            "in a kernel this would happen once, while tracing; use a subscript");
}

}  // namespace
}  // namespace raddle::test
