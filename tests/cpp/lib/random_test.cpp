#include "raddle/lib/random.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lib/mapping.h"
#include "support/back_ends.h"

namespace raddle::test {
namespace {

using lang::Expr;
constexpr int iterations = 1 << 15;

Numbers draw(const Device& device, const std::function<Expr()>& function) {
  Numbers unused(iterations);
  return map_cells(device, {}, unused, [&](const Expr&) { return function(); });
}

/// Kolmogorov and Smirnov's statistic. A true sample passes 2.2 about once in 8,000 times.
double distance_from(const std::function<double(double)>& distribution, Numbers sample) {
  std::ranges::sort(sample);
  const auto size = static_cast<double>(sample.size());
  double worst = 0;
  for (double rank = 0.5; const double x : sample) worst = std::max(worst, std::abs(distribution(x) - (rank++ / size)));
  return worst * std::sqrt(size);
}

/// How many deviations the chi-square of pairs `lag` apart, on a 16x16 grid, is from its mean.
double pair_bias(const Numbers& sample, std::size_t lag) {
  constexpr int side = 16;
  Numbers counts(std::size_t{side} * side);
  for (std::size_t k = lag; k < sample.size(); ++k) {
    counts.at((static_cast<int>(sample[k] * side) * side) + static_cast<int>(sample[k - lag] * side)) += 1;
  }
  const double expected = static_cast<double>(sample.size() - lag) / (side * side);
  double chi_square = 0;
  for (const double count : counts) chi_square += (count - expected) * (count - expected) / expected;
  return std::abs(chi_square - 255) / std::sqrt(2 * 255);
}

class Random : public BackEndTest {};

TEST_P(Random, FloatsAreUniformBelowOne) {
  for (const Scalar type : {Scalar::f16, Scalar::f32, Scalar::f64}) {
    const Numbers sample = draw(fast_device(), [&] { return lib::random(type); });
    EXPECT_GE(std::ranges::min(sample), 0);
    EXPECT_LT(std::ranges::max(sample), 1);
    EXPECT_LT(distance_from([](double x) { return x; }, sample), 2.2) << name(type);
  }
}

TEST_P(Random, DrawsAreIndependentWithinAndAcrossIterations) {
  const Numbers sample =
      draw(fast_device(), [] { return concatenate({lib::random(Scalar::f32), lib::random(Scalar::f32)}); });
  for (const std::size_t lag : {1, 2, 3, 32, 512}) EXPECT_LT(pair_bias(sample, lag), 5) << lag;
}

TEST_P(Random, EveryBitOfAnIntegerIsFair) {
  for (const Scalar type : {Scalar::u1, Scalar::i8, Scalar::u16, Scalar::i32, Scalar::i64}) {
    const int width = bit_width(type);
    const Numbers halves = draw(fast_device(), [&] {
      const Expr word = lang::cast(lib::random(type), Scalar::u64);
      const Expr high = lang::apply(Opcode::shr, {word, lang::integer_literal(32)});
      return lang::cast(concatenate({word, high}), Scalar::u32);
    });
    for (int bit = 0; bit < width; ++bit) {
      int ones = 0;
      for (int k = 0; k < iterations; ++k)
        ones += static_cast<int>((static_cast<Bits>(halves[(2 * k) + (bit / 32)]) >> (bit % 32)) & 1);
      EXPECT_NEAR(ones, iterations / 2.0, 2.5 * std::sqrt(iterations)) << name(type) << " bit " << bit;
    }
  }
}

TEST_P(Random, NormalsAreNormal) {
  for (const Scalar type : {Scalar::f32, Scalar::f64}) {
    const Numbers sample = draw(fast_device(), [&] { return lib::randn(type); });
    EXPECT_LT(distance_from([](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }, sample), 2.2);
  }
}

TEST_P(Random, TheSeedAndTheLaunchDecideTheNumbersAndTheBackEndDoesNot) {
  const auto uniform = [] { return lib::random(Scalar::f64); };
  const Device device = GetParam().open({.random_seed = 7});
  const Numbers first = draw(device, uniform);
  EXPECT_EQ(first, draw(Device(Arch::interpreter, {.random_seed = 7}), uniform));
  EXPECT_NE(first, draw(device, uniform));
  EXPECT_NE(first, draw(GetParam().open({.random_seed = 8}), uniform));
}

RADDLE_TEST_ON(Random, all_back_ends());

}  // namespace
}  // namespace raddle::test
