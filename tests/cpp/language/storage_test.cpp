#include <thread>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;

TEST_P(Language, LayoutNeverChangesIndexing) {
  const Device device = fast_device();
  const Kernel number = [](const Field<ivec2, 2>& where, const Field<double, 2>& product) {
    parallel_for(where, [&](const Value<ivec2>& cell) { where[cell] = cell; });
    parallel_for(product, [&](const Int& i, const Int& j) { product(i, j) = where(i, j).x() * where(i, j).y(); });
  };
  const auto check = [&](const Field<ivec2, 2>& where, const Field<double, 2>& product) {
    number(where, product);
    EXPECT_EQ(where.get({-2, 22}), (ivec2{-2, 22}));
    const std::vector<double> products = product.to_vector();
    for (int k = 0; k < 6 * 20; ++k) ASSERT_EQ(products[k], ((k / 20) - 2) * ((k % 20) + 3)) << k;
  };
  check(Field<ivec2, 2>(device, {6, 20}, {-2, 3}), Field<double, 2>(device, {6, 20}, {-2, 3}));
  std::apply(check, interleave<ivec2, double>(device, {{6, 20}}, {-2, 3}));
  std::apply(check, interleave<ivec2, double>(device, {{2, 5}, {3, 4}}, {-2, 3}));
}

TEST_P(Language, OneTraceServesEverySizeOfArrayAndEveryTwinOfAField) {
  const Device device = fast_device();
  int traces = 0;
  const Kernel copy = [&](const Array<float>& from, const Field<float>& to) {
    ++traces;
    parallel_for(from, [&](const Int& i) { to[i] = from[i]; });
  };
  const Field<float> last(device, {9});
  copy(filled(device, 3, 1.F), Field<float>(device, {9}));
  copy(std::vector(8, 2.F), last);
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(last.to_vector(), (std::vector<float>{2, 2, 2, 2, 2, 2, 2, 2, 0}));
  copy(last, Field<float>(device, {10}));
  EXPECT_EQ(traces, 2);
}

TEST_P(Language, OverlappingArgumentsBehaveAsWritten) {
  const Kernel twice(fast_device(), [](const Array<int>& a, const Array<int>& b) {
    parallel_for(a, [&](const Int& i) {
      a[i] = b[i] + 1;
      a[i] = b[i] * 2;
    });
  });
  std::vector a(20, 5);
  twice(a, std::vector(20, 5));
  EXPECT_EQ(a, std::vector(20, 10));
  twice(a, a);
  EXPECT_EQ(a, std::vector(20, 22));
}

TEST_P(Language, BorrowedArraysMayBeStrided) {
  const Kernel corner(fast_device(), [](const Array<int, 2>& m) { return m(m.extent(0) - 1, 0); });
  std::array<int, 6> cells = {0, 1, 2, 3, 4, 5};
  const std::array<std::int64_t, 2> extents = {3, 2};
  const std::array<std::int64_t, 2> column_major = {4, 12};
  EXPECT_EQ(corner(View::borrow(cells.data(), {Scalar::i32}, extents, column_major, false)), 2);
}

TEST_P(Language, ValuesOfEveryShapeGoInAndComeBack) {
  const Kernel echo(fast_device(), [](const Value<bool>& flag, const Value<mat<std::int16_t, 2, 3>>& m,
                                      const Value<half>& h) { return std::tuple{!flag, transpose(m), h + h}; });
  EXPECT_EQ(echo(false, {1, 2, 3, -4, 5, 6}, half(1.5)),
            std::tuple(true, mat<std::int16_t, 3, 2>{1, -4, 2, 5, 3, 6}, half(3)));
}

TEST_P(Language, AKernelKeepsWhatItCapturedAndRunsFromManyThreads) {
  const Device device = fast_device();
  std::optional<Field<int, 1>> totals = Field<int, 1>(device, {4});
  const Kernel add(device,
                   [&](const Int& cell, const Int& amount) { return atomic_add((*totals)(cell), amount) + amount; });
  add(0, 0);
  totals.reset();
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int cell = 0; cell < 4; ++cell) {
      threads.emplace_back([&, cell] {
        for (int k = 0; k < 50; ++k) add(cell, 1);
      });
    }
  }
  for (int cell = 0; cell < 4; ++cell) EXPECT_EQ(add(cell, cell), 50 + cell);
}

TEST_P(Language, AKernelShowsItsCodeAndMovesBetweenDevices) {
  const Kernel triple = [](const Int& x) { return x * 3; };
  const Kernel here = triple.on(fast_device());
  EXPECT_EQ(here(2), 6);
  EXPECT_EQ(triple.on(Device(Arch::interpreter))(3), 9);
  EXPECT_NE(here.ir(0).find("mul $1:i32, 3"), std::string::npos) << here.ir(0);
  if (GetParam().arch == Arch::interpreter) return;
  EXPECT_NE(here.assembly(0).find(GetParam().arch == Arch::vulkan ? "store" : "ret"), std::string::npos);
}

}  // namespace
}  // namespace raddle::test
