// bf16, complex numbers and large local arrays.
#include <gmock/gmock.h>

#include <numbers>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;

TEST_P(Language, RoundsBf16AfterEachOperation) {
  EXPECT_EQ(evaluate([](auto a, auto b) { return (a + b) - a; }, bfloat16(256), bfloat16(1)), bfloat16(0));
  EXPECT_EQ(evaluate([](auto a) { return bit_cast<std::uint16_t>(cast<bfloat16>(a)); }, 259.0F), 0x4382);
  EXPECT_EQ(evaluate([](auto a, auto b) { return a + b; }, bfloat16(1e5), half(1)), 99841.0F);
}

TEST_P(Language, ComputesWithComplexNumbers) {
  const complex64 z(3, -4);
  EXPECT_EQ(evaluate([](auto a, auto b) { return ((a * b) + 1) / complex64(0, 2); }, z, complex64(1, 2)),
            complex64(1, -6));
  EXPECT_EQ(evaluate([](auto a) { return conj(a) * 0.5; }, z), complex128(1.5, 2));
  EXPECT_EQ(evaluate([](auto a) { return abs(a * 0x1p100F) / 0x1p100F + a.imag() + real(a); }, z), 4);
  EXPECT_EQ(evaluate([](auto a) { return pow(sqrt(a), 3); }, z), complex64(2, -11));
  EXPECT_EQ(evaluate([](auto a) { return (a == a) & (a != 3); }, z), true);
  EXPECT_EQ(evaluate([](auto a) { return cast<complex128>(a); }, 2), complex128(2));
  EXPECT_FLOAT_EQ(evaluate([](auto a) { return arg(a * 0 + complex64(0, 1)); }, z), std::numbers::pi_v<float> / 2);
}

TEST_P(Language, StoresPassesAndAddsComplexNumbers) {
  const Kernel rotate(exact_device(), [](const Array<complex64>& cells, const Value<complex64>& by) {
    Var<complex64> total;
    parallel_for(cells, [&](const Int& i) {
      cells[i] *= by;
      cells[i].imag() += 1;
      total += Value<complex64>{cells[i].real(), i};
    });
    return total;
  });
  std::vector<complex64> cells(20, {1, 2});
  EXPECT_EQ(rotate(cells, {0, 1}), complex64(-40, 190));
  EXPECT_THAT(cells, testing::Each(complex64(-2, 2)));
}

TEST_P(Language, RefusesToOrderComplexNumbersOrDropTheirParts) {
  const Device device = exact_device();
  const Kernel order(device, [](const Value<complex64>& z) { return z < z; });
  const Kernel narrow(device, [](const Value<complex64>& z) { return cast<float>(z); });
  EXPECT_THAT([&] { order({}); }, testing::ThrowsMessage<Error>(testing::HasSubstr("have no order")));
  EXPECT_THAT([&] { narrow({}); }, testing::ThrowsMessage<Error>(testing::HasSubstr("take its real part")));
}

TEST_P(Language, FindsTheFirstSetBit) {
  EXPECT_EQ(evaluate([](auto x) { return ffs(x); }, std::int8_t{-128}), 8);
  EXPECT_EQ(evaluate([](auto x) { return ffs(x); }, std::uint64_t{0}), 0U);
}

TEST_P(Language, ReadsAndWritesRowsAndColumnsByRunTimeIndex) {
  const auto body = [](const Value<mat2>& given, const Int& i) {
    Var m = given;
    m.row(i) += given.column(i);
    return Value(m);
  };
  EXPECT_EQ(evaluate(body, mat2{1, 2, 3, 4}, 1), (mat2{1, 2, 5, 8}));
}

TEST_P(Language, LoopsOverALargeLocalArray) {
  const Device device = exact_device();
  const Field<float> sums(device, {5});
  Kernel(device, [&] {
    parallel_for(sums, [&](const Int& i) {
      Var<vec<float, 4096>> a;
      a[i] = 2;
      Var b = a + 1;
      b *= a;
      sums[i] = sum(b);
    });
  })();
  EXPECT_THAT(sums.to_vector(), testing::Each(6));
}

TEST_P(Language, ALargeValueKeepsWhatItReadBeforeALoop) {
  const Kernel add_thrice(exact_device(), [](const Int& k) {
    Var<vec<int, 300>> a = k;
    Var<vec<int, 300>> b;
    const Value old = a;
    for_(3, [&](const Int& /*turn*/) {
      b += old;
      a += 1;
    });
    return b[k];
  });
  EXPECT_EQ(add_thrice(7), 21);
}

}  // namespace
}  // namespace raddle::test
