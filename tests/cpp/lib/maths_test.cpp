// Errors against long double. Each worst error is a property of the test, so --gtest_output=json reports them all.
#include "lib/maths.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "lib/mapping.h"
#include "support/back_ends.h"
#include "support/subnormals.h"

namespace raddle::test {
namespace {

using Exact = long double;
using lang::Expr;
using enum Opcode;

constexpr double infinity = std::numeric_limits<double>::infinity();

Exact reference(Opcode code, Exact x, Exact y) {
  switch (code) {
#define RADDLE_CASE(name, ...) \
  case name:                   \
    return std::name(__VA_ARGS__);
    RADDLE_CASE(round, x)
    RADDLE_CASE(exp, x)
    RADDLE_CASE(expm1, x)
    RADDLE_CASE(log, x)
    RADDLE_CASE(log1p, x)
    RADDLE_CASE(pow, x, y)
    RADDLE_CASE(sin, x)
    RADDLE_CASE(cos, x)
    RADDLE_CASE(tan, x)
    RADDLE_CASE(asin, x)
    RADDLE_CASE(acos, x)
    RADDLE_CASE(atan, x)
    RADDLE_CASE(atan2, x, y)
    RADDLE_CASE(tanh, x)
    RADDLE_CASE(erf, x)
#undef RADDLE_CASE
    default:
      return 1 / std::sqrt(x);
  }
}

constexpr std::array functions = {round, rsqrt, exp,  expm1, log,  log1p, pow,  sin,
                                  cos,   tan,   asin, acos,  atan, atan2, tanh, erf};

int precision(Scalar type) { return type == Scalar::f32 ? 24 : 53; }
int max_exponent(Scalar type) { return type == Scalar::f32 ? 128 : 1024; }
double rounded(Scalar type, Exact x) { return type == Scalar::f32 ? static_cast<float>(x) : static_cast<double>(x); }

/// In units of the last place of `max(|exact|, floor)`. A wrong NaN, infinity or sign of zero is infinitely wrong.
double error_of(Scalar type, double found, Exact exact, double floor = 0) {
  const double nearest = rounded(type, exact);
  if (std::isnan(nearest) || std::isnan(found)) return std::isnan(nearest) && std::isnan(found) ? 0 : infinity;
  if (floor == 0 && std::signbit(found) != std::signbit(nearest)) return infinity;
  if (found == nearest && std::isinf(found)) return 0;
  const Exact overflow = std::ldexp(Exact{1}, max_exponent(type));
  const Exact size = std::max({std::abs(exact), Exact{floor}, 4 / overflow});
  const Exact difference = std::clamp<Exact>(found, -overflow, overflow) - exact;
  return std::isinf(exact)
             ? infinity
             : static_cast<double>(std::ldexp(std::abs(difference), precision(type) - 1 - std::ilogb(size)));
}

Numbers special_values(Scalar type) {
  const int top = max_exponent(type);
  const double step = std::ldexp(1.0, -precision(type));
  Numbers values = {0,
                    0.5,
                    1,
                    1.5,
                    2,
                    2.5,
                    3,
                    infinity,
                    NAN,
                    1 - step,
                    1 + (2 * step),
                    0.5 - (step / 2),
                    (1 / step) - 1,
                    (0.5 / step) - 0.5,
                    std::ldexp(1 - step, top),
                    std::ldexp(step, 3 - top)};
  for (const double value : Numbers(values)) values.push_back(-value);
  return values;
}

/// Pairs (x, y): the special values, any bits at all, and the stretches where the op has the most to get wrong.
Numbers samples(Opcode code, Scalar type, int count) {
  Numbers pairs;
  for (const double x : special_values(type)) {
    for (const double y : special_values(type)) pairs.insert(pairs.end(), {x, y});
  }
  // The floats nearest to a multiple of pi/2.
  pairs.insert(pairs.end(), {std::ldexp(16367173.0, 72), 1, std::ldexp(6381956970095103.0, 797), 1});

  std::mt19937_64 engine(static_cast<int>(code));  // NOLINT(bugprone-random-generator-seed): tests repeat.
  const auto uniform = [&](double limit) { return std::uniform_real_distribution(-limit, limit)(engine); };
  const auto any_bits = [&] { return bits_to_double(type, engine() >> (64 - bit_width(type))); };
  const double log_limit = (max_exponent(type) + precision(type)) * std::numbers::ln2;
  for (int round = 0; round < count; ++round) {
    const double near_one = 1 + (uniform(1) * std::exp2(uniform(12) - 12));
    const double right_angles = std::round(std::exp2(uniform(22) + 22)) * (std::numbers::pi / 2);
    for (const double x : {any_bits(), uniform(1), uniform(2), uniform(8), uniform(log_limit), near_one, right_angles,
                           uniform(1) * std::exp2(uniform(45))}) {
      double y = round % 2 == 0 ? x * uniform(4) : any_bits();
      if (code == pow && round % 8 != 1) y = uniform(round % 2 == 0 ? log_limit : 4) / std::log(std::abs(x));
      pairs.insert(pairs.end(), {x, code == pow && x < 0 ? std::round(y) : y});
    }
  }
  return pairs;
}

class Maths : public BackEndTest {
 protected:
  static Numbers evaluate(const Device& device, Opcode code, Scalar type, Numbers& pairs) {
    return map_cells(device, {type, Shape::vector(2)}, pairs, [&](const Expr& pair) {
      std::vector<Expr> operands = {lang::component(pair, 0), lang::component(pair, 1)};
      if (code != pow && code != atan2 && is_float(type)) operands.pop_back();
      // Left to itself the interpreter would call the C library.
      return device.arch() == Arch::interpreter ? lib::polyfill(code, operands) : lang::apply(code, operands);
    });
  }

  /// `measure` takes (x, result, exact result).
  static void expect_within(double bound, const Device& device, Opcode code, Scalar type,
                            const std::function<double(double, double, Exact)>& measure) {
    if (std::numeric_limits<Exact>::digits < precision(type) + 8) GTEST_SKIP() << "long double is too short";
    Numbers pairs = samples(code, type, device.arch() == Arch::interpreter ? 500 : 25000);
    const Numbers results = evaluate(device, code, type, pairs);
    const double smallest_kept = keeps_subnormals(device.capabilities()) ? 0 : std::ldexp(4.0, -max_exponent(type));
    const auto may_flush = [&](Exact x) { return x != 0 && std::abs(x) < smallest_kept; };
    Numbers errors;
    for (std::size_t k = 0; k < results.size(); ++k) {
      const Exact exact = reference(code, pairs[2 * k], pairs[(2 * k) + 1]);
      const bool is_unspecified = may_flush(pairs[2 * k]) || may_flush(pairs[(2 * k) + 1]) || may_flush(exact);
      errors.push_back(is_unspecified ? 0 : measure(pairs[2 * k], results[k], exact));
    }
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    const std::string label = std::string(name(code)) + '_' + std::string(name(type));
    RecordProperty(label, std::to_string(errors[worst]));
    EXPECT_LE(errors[worst], bound) << label << " of " << pairs[2 * worst] << ", " << pairs[(2 * worst) + 1] << " gave "
                                    << results[worst];
  }
};

TEST_P(Maths, IsWithinTwoUlpEverywhere) {
  const Device device = exact_device();
  for (const Scalar type : {Scalar::f32, Scalar::f64}) {
    for (const Opcode code : functions) {
      expect_within(code == round ? 0 : 2, device, code, type,
                    [&](double, double found, Exact exact) { return error_of(type, found, exact); });
    }
  }
}

TEST_P(Maths, KeepsItsLooserBoundsUnderFastMath) {
  const Device device = fast_device();
  for (const Scalar type : {Scalar::f32, Scalar::f64}) {
    if (GetParam().is_gpu() && type == Scalar::f32) continue;  // The hardware's own approximations.
    const double smallest_normal = std::ldexp(4.0, -max_exponent(type));
    const double angle_limit = type == Scalar::f32 ? 0x1p15 : 0x1p40;
    for (const Opcode code : functions) {
      expect_within(code == round ? 0 : 4, device, code, type, [&](double x, double found, Exact exact) {
        const bool is_wave = code == sin || code == cos;
        if ((is_wave || code == tan) && std::abs(x) > angle_limit && std::isfinite(x)) {
          return code == tan || std::abs(found) <= 1 ? 0 : infinity;
        }
        if (code == exp && found == 0 && exact < 2 * smallest_normal) return 0.0;
        // The sign of a zero is not kept.
        return error_of(type, found, exact, is_wave ? 0.5 : smallest_normal);
      });
    }
  }
}

TEST_P(Maths, GivesExactPowersExactly) {
  for (const Device& device : {exact_device(), fast_device()}) {
    for (const Scalar type : {Scalar::f32, Scalar::f64}) {
      Numbers pairs;
      Numbers powers;
      for (int base = 2; base < 300; ++base) {
        for (int exponent = 1; std::pow(base, exponent) < std::ldexp(1.0, precision(type)); ++exponent) {
          pairs.insert(pairs.end(), {1.0 * base, 1.0 * exponent});
          powers.push_back(std::pow(base, exponent));
        }
      }
      EXPECT_EQ(evaluate(device, pow, type, pairs), powers) << name(type);
    }
  }
}

TEST_P(Maths, FloorsEveryQuotientOfBytes) {
  Numbers pairs;
  Numbers quotients;
  Numbers remainders;
  for (int a = -128; a < 128; ++a) {
    for (int b = -128; b < 128; ++b) {
      const double quotient = b == 0 ? 0 : std::floor(1.0 * a / b);
      pairs.insert(pairs.end(), {1.0 * a, 1.0 * b});
      quotients.push_back(quotient == 128 ? -128 : quotient);
      remainders.push_back(b == 0 ? 0 : a - (quotient * b));
    }
  }
  EXPECT_EQ(evaluate(exact_device(), floor_div, Scalar::i8, pairs), quotients);
  EXPECT_EQ(evaluate(exact_device(), floor_mod, Scalar::i8, pairs), remainders);
}

RADDLE_TEST_ON(Maths, all_back_ends());

}  // namespace
}  // namespace raddle::test
