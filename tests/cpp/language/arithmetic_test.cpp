#include <climits>
#include <cmath>

#include "ir/ops.h"
#include "language/language.h"

namespace raddle::test {
namespace {

using std::int64_t;
using std::int8_t;
using std::uint8_t;

TEST_P(Language, IntegerDivisionTruncatesOrFloorsAndNeverTraps) {
  const auto divide = [](auto a, auto b) { return Value<ivec4>{a / b, a % b, floor_div(a, b), floor_mod(a, b)}; };
  EXPECT_EQ(evaluate(divide, -7, 2), (ivec4{-3, -1, -4, 1}));
  EXPECT_EQ(evaluate(divide, 7, -2), (ivec4{-3, 1, -4, -1}));
  EXPECT_EQ(evaluate(divide, -7, 0), (ivec4{0, 0, 0, 0}));
  EXPECT_EQ(evaluate(divide, INT_MIN, -1), (ivec4{INT_MIN, 0, INT_MIN, 0}));
}

TEST_P(Language, IntegersWrapAndShiftsCountModuloTheWidth) {
  EXPECT_EQ(evaluate([](auto a) { return a + 1 > a; }, INT_MAX), false);
  EXPECT_EQ(evaluate([](auto a) { return -a; }, 1U), UINT_MAX);
  EXPECT_EQ(evaluate([](auto a, auto n) { return Value<ivec2>{a << n, a >> n}; }, -8, 33), (ivec2{-16, -4}));
  EXPECT_EQ(evaluate([](auto a, auto n) { return a << n; }, uint8_t{129}, 9), 2);
}

TEST_P(Language, BitCountsUseTheTrueWidth) {
  EXPECT_EQ(evaluate([](auto a) { return popcount(a); }, int8_t{-1}), 8);
  EXPECT_EQ(evaluate([](auto a) { return clz(a); }, uint8_t{0}), 8);
}

TEST_P(Language, FloatsTruncateAndSaturateAsIntegers) {
  const vec4 floats{-2.9F, 1e30F, -INFINITY, NAN};
  EXPECT_EQ(evaluate([](auto x) { return cast<int>(x); }, floats), (ivec4{-2, INT_MAX, INT_MIN, 0}));
  EXPECT_EQ(evaluate([](auto x) { return cast<uint8_t>(x); }, floats), (vec<uint8_t, 4>{0, 255, 0, 0}));
  EXPECT_EQ(evaluate([](auto x) { return cast<int64_t>(x); }, floats), (vec<int64_t, 4>{-2, INT64_MAX, INT64_MIN, 0}));
  EXPECT_EQ(evaluate([](auto x) { return bit_cast<unsigned>(x); }, 1.F), 0x3f800000U);
}

TEST_P(Language, NanComparesFalseAndLosesToMinAndMax) {
  const auto compare = [](auto a, auto b) { return Value<vec<bool, 6>>{a == b, a != b, a<b, a <= b, a> b, a >= b}; };
  EXPECT_EQ(evaluate(compare, NAN, 1.F), (vec<bool, 6>{false, true, false, false, false, false}));
  const auto extremes = [](auto a, auto b) { return Value<vec4>{min(a, b), min(b, a), max(a, b), max(b, a)}; };
  EXPECT_EQ(evaluate(extremes, NAN, 3.F), (vec4{3, 3, 3, 3}));
  EXPECT_EQ(evaluate(extremes, NAN, 3), (vec4{3, 3, 3, 3}));  // The compiler knows that an int is never NaN.
}

TEST_P(Language, MinAndMaxPutNegativeZeroBelowZero) {
  const auto extremes = [](auto a, auto b) { return 1 / Value<vec4>{min(a, b), min(b, a), max(a, b), max(b, a)}; };
  EXPECT_EQ(evaluate(extremes, 0.F, -0.F), (vec4{-INFINITY, -INFINITY, INFINITY, INFINITY}));
}

TEST_P(Language, NanAndInfinitySurviveFastMath) {
  const Kernel classify(fast_device(), [](const Value<float>& x) {
    return Value<vec<bool, 4>>{isnan(x * 0.F), isnan(x - x), isinf(exp(x)), 1.F / sqrt(x) == 0};
  });
  EXPECT_EQ(classify(INFINITY), (vec<bool, 4>{true, true, true, true}));
  EXPECT_EQ(classify(1), (vec<bool, 4>{}));
}

TEST_P(Language, PowersFollowC) {
  const auto power = [](auto x, auto y) { return pow(x, y); };
  EXPECT_EQ(evaluate(power, vec2{-2, 0}, vec2{-3, 0}), (vec2{-0.125, 1}));
  EXPECT_TRUE(std::isnan(evaluate(power, -2.F, 0.5F)));
  EXPECT_EQ(evaluate(power, -2.F, 3), -8);
  EXPECT_EQ(evaluate(power, 3, 4), 81);
}

TEST_P(Language, FmaIsFusedAndOtherSumsAreNot) {
  const float x = 1 + 0x1p-12F;
  EXPECT_EQ(evaluate([](auto a, auto c) { return Value<vec2>{fma(a, a, c), (a * a) + c}; }, x, -(x * x)),
            (vec2{0x1p-24F, 0}));
}

TEST_P(Language, FmaOverflowsOnlyIfItsResultDoes) {
  if (lacks(Feature::float64)) GTEST_SKIP() << "this device has no f64";
  using Triple = vec<double, 3>;
  constexpr double most = std::numeric_limits<double>::max();
  const std::array sizes{0.0,     0x1p-1000, 0x1.8p-54, 1 - 0x1p-53, 1.5, 4.0, 0x1.0000000000001p512,
                         0x1p970, most,      HUGE_VAL};
  std::vector<Triple> operands;
  for (const double a : sizes) {
    for (const double b : sizes) {
      for (const double c : sizes) operands.insert(operands.end(), {Triple{a, b, c}, Triple{-a, b, c}});
    }
  }
  const Device device = exact_device();
  const Field<Triple> cells(device, {std::ssize(operands)});
  cells.copy_from(operands);
  Kernel(device, [&] {
    parallel_for(cells, [&](const Value<int>& i) { cells[i][0] = fma(cells[i][0], cells[i][1], cells[i][2]); });
  })();
  for (std::size_t number = 0; const Triple& cell : cells.to_vector()) {
    const Triple& x = operands[number++];
    const double expected = std::fma(x[0], x[1], x[2]);
    if (std::fpclassify(expected) == FP_SUBNORMAL) continue;
    EXPECT_TRUE(cell[0] == expected || (std::isnan(cell[0]) && std::isnan(expected)))
        << x[0] << " * " << x[1] << " + " << x[2] << " is not " << cell[0];
  }
}

TEST_P(Language, RoundsHalvesAwayFromZeroOrToEven) {
  const auto rounded = [](auto x) { return Value<vec<float, 5>>{round(x), rint(x), floor(x), ceil(x), trunc(x)}; };
  EXPECT_EQ(evaluate(rounded, -2.5F), (vec<float, 5>{-3, -2, -3, -2, -2}));
}

TEST_P(Language, HalvesRoundAfterEachOperation) {
  EXPECT_EQ(evaluate([](auto a, auto b) { return (a + b) - a; }, half(2048), half(1)), half(0));
}

TEST_P(Language, VectorsBroadcastSwizzleAndTakeRunTimeIndices) {
  const auto shuffle = [](const Value<vec3>& v, const Value<int>& i) {
    Var w = (2 * v) + vec3{0, 0, 1};
    w[i] = -v[i];
    w.swizzle<0, 2>() = w.swizzle<2, 0>();
    return Value<vec4>{w, sum(v == 2)};
  };
  EXPECT_EQ(evaluate(shuffle, vec3{1, 2, 3}, 1), (vec4{7, -2, 2, 1}));
}

TEST_P(Language, MatricesMultiply) {
  const auto product = [](const Value<mat<float, 2, 3>>& m, const Value<int>& row) {
    Var square = matmul(m, transpose(m));
    square(row, 0) += m(row, 2);
    return matmul(square, ivec2{1, -1});
  };
  EXPECT_EQ(evaluate(product, mat<float, 2, 3>{1, 2, 3, 4, 5, 6}, 1), (vec2{14 - 32, 38 - 77}));
}

// The scalars of the operands are run-time values here, so every pair is checked without a template for each.
TEST(StaticTypes, AgreeWithTheBuilder) {
  const Trace trace(Device(Arch::interpreter), "types");
  int checked = 0;
  for (int op = 0; op < static_cast<int>(Opcode::constant); ++op) {
    for (int pair = 0; pair < scalar_count * scalar_count; ++pair) {
      const auto code = static_cast<Opcode>(op);
      if (ir::is_exchange(code)) continue;  // Only atomics use these.
      const lang::Expr a = lang::integer(static_cast<Scalar>(pair / scalar_count), 1);
      const lang::Expr b =
          lang::broadcast(lang::integer(static_cast<Scalar>(pair % scalar_count), 1), Shape::vector(2));
      const auto expect = [&](std::initializer_list<lang::Expr> operands, const ValueType& type) {
        try {
          EXPECT_EQ(to_string(lang::apply(code, operands).type()), to_string(type)) << name(code) << ' ' << pair;
          ++checked;
        } catch (const Error& error) {
          EXPECT_EQ(error.kind(), ErrorKind::type);
        }
      };
      expect({a}, embed::result_of(code, {a.type()}));
      expect({a, b}, embed::result_of(code, {a.type(), b.type()}));
      expect({a, b, a}, embed::result_of(code, {a.type(), b.type(), a.type()}));
    }
  }
  EXPECT_GT(checked, 4000);
}

template <class A, class B>
concept ShortCircuits = requires(A a, B b) { a && b; };
static_assert(!ShortCircuits<Value<bool>, Value<bool>> && !std::is_constructible_v<bool, Var<bool>>);
static_assert(!std::is_assignable_v<Value<int>&, Value<int>> && !std::is_assignable_v<const Var<int>&, int>);
static_assert(!std::is_assignable_v<Var<vec2>&, Value<vec3>> && !std::is_convertible_v<Value<float>, Value<int>>);

}  // namespace
}  // namespace raddle::test
