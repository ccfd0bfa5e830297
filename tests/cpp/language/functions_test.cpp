// The library's functions, through their C++ faces. tests/cpp/lib measures the accuracy of the hard ones.
#include <cmath>
#include <numbers>

#include "language/language.h"

namespace raddle::test {
namespace {

struct Case {
  template <class T>
  Case(const Value<T>& value, std::initializer_list<double> expected,
       const embed::Where& where = embed::Where::current())
      : value(value.source().read()), expected(expected), line(where.line()) {}

  lang::Expr value;
  std::vector<double> expected;
  unsigned line;
};

/// `make` gets a run-time 1, so that nothing folds.
void expect_cases(const Device& device, const std::function<std::vector<Case>(const Value<float>&)>& make) {
  const Field<double> results(device, {200});
  std::vector<Case> cases;
  Kernel(device, [&](const Value<float>& one) {
    cases = make(one);
    for (int next = 0; const Case& each : cases) {
      for (int k = 0; k < each.value.shape().size(); ++k)
        results[next++] = Value<double>(lang::component(each.value, k));
    }
  })(1);
  for (int next = 0; const Case& each : cases) {
    ASSERT_EQ(each.value.shape().size(), std::ssize(each.expected)) << "line " << each.line;
    for (const double expected : each.expected)
      EXPECT_NEAR(results.get({next++}), expected, 1e-5) << "line " << each.line;
  }
}

TEST_P(Language, ShadingFunctions) {
  const int tiny = lacks(Feature::subnormals) ? -120 : -140;
  expect_cases(exact_device(), [&](const Value<float>& one) -> std::vector<Case> {
    const Value v = one * vec3{-1.25, 0, 2.5};
    const auto [fraction, exponent] = frexp(one * vec3{-12, 0, std::ldexp(1.F, tiny)});
    return {{fract(v), {0.75, 0, 0.5}},
            {sign(v), {-1, 0, 1}},
            {step(0, v), {0, 1, 1}},
            {clamp(v, -1, 2), {-1, 0, 2}},
            {mod(v, 2), {0.75, 0, 0.5}},
            {mix(v, 1, 0.25F), {-0.6875, 0.25, 2.125}},
            {smoothstep(-1, 3, v), {0, 0.15625, 0.95703125}},
            {select(v > 0, v, 7), {7, 7, 2.5}},
            {log2(one * vec3{8, 0.1, 1}), {3, std::log2(0.1), 0}},
            {degrees(radians(v) * 2), {-2.5, 0, 5}},
            {radians(one * 180), {std::numbers::pi}},
            {fraction, {-0.75, 0, 0.5}},
            {exponent, {4, 0, tiny + 1.0}},
            {isnan(sqrt(v)), {1, 0, 0}},
            {isinf(1 / v), {0, 1, 0}}};
  });
}

TEST_P(Language, VectorAndMatrixFunctions) {
  expect_cases(exact_device(), [](const Value<float>& one) -> std::vector<Case> {
    const Value v = one * vec2{3, 4};
    const Value m = one * mat2{1, 2, 3, 4};
    const auto [u, sigma, right] = svd(m);
    const auto [rotation, stretch] = polar_decompose(m);
    return {
        {Value<vec<float, 5>>{sum(v), min(v), max(v), all(v > 3), any(v > 3)}, {7, 3, 4, 0, 1}},
        {Value<vec<float, 5>>{norm_sqr(v), norm(v), norm(v, 11), norm_inv(v), norm_inv(v, 75)}, {25, 5, 6, 0.2, 0.1}},
        {normalized(v), {0.6, 0.8}},
        {normalized(v, 5), {0.3, 0.4}},
        {Value<vec3>{dot(v, ivec2{1, 2}), cross(v, vec2{1, 2}), distance(v, vec2{3, 0})}, {11, 2, 4}},
        {cross(Value<vec3>{v, 0}, vec3{0, 0, 1}), {4, -3, 0}},
        {outer_product(v, vec3{1, 0, 2}), {3, 0, 6, 4, 0, 8}},
        {Value<vec2>{trace(m), determinant(m)}, {5, -2}},
        {inverse(m), {-2, 1, 1.5, -0.5}},
        {sigma, {5.464985, 0, 0, 0.365966}},
        {matmul(u, transpose(right)), {-0.514496, 0.857493, 0.857493, 0.514496}},
        {rotation, {-0.514496, 0.857493, 0.857493, 0.514496}},
        {stretch, {2.057983, 2.400980, 2.400980, 3.772969}}};
  });
}

// The conventions are Taichi's, and these figures are what it prints.
TEST_P(Language, RaysAndTransforms) {
  expect_cases(exact_device(), [](const Value<float>& one) -> std::vector<Case> {
    const Value ray = one * vec3{0.6, -0.8, 0};
    const vec3 up{0, 1, 0};
    return {{reflect(ray, up), {0.6, 0.8, 0}},
            {refract(ray, up, 0.7F), {0.42, -0.907524, 0}},
            {refract(ray, up, 2), {0, 0, 0}},
            {vdir(one * 0.3F), {0.955337, 0.295520}},
            {rotation2d(one * 0.3F), {0.955337, -0.295520, 0.295520, 0.955337}},
            {translate(one, 2, 3), {1, 0, 0, 1, 0, 1, 0, 2, 0, 0, 1, 3, 0, 0, 0, 1}},
            {scale(one, 2, 3), {1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 3, 0, 0, 0, 0, 1}},
            {rot_by_axis(one * vec3{1, 2, 3}, 0.7F),
             {0.781639, 0.550117, -0.293958, 0, -0.482929, 0.832030, 0.272956, 0, 0.394740, -0.071393, 0.916015, 0, 0,
              0, 0, 1}},
            {rot_yaw_pitch_roll(one * 0.3F, 0.5F, 0.7F),
             {0.821954, 0.565354, 0.069034, 0, -0.507082, 0.671212, 0.540687, 0, 0.259343, -0.479426, 0.838387, 0, 0, 0,
              0, 1}},
            {rotation3d(one * 0.3F, 0.5F, 0.7F),
             {0.762485, 0.458013, -0.456991, 0, -0.199611, 0.838387, 0.507211, 0, 0.615445, -0.295520, 0.730682, 0, 0,
              0, 0, 1}}};
  });
}

TEST_P(Language, ComplexNumbers) {
  expect_cases(exact_device(), [](const Value<float>& one) -> std::vector<Case> {
    const Value z = one * vec2{1, 2};
    return {{cmul(z, vec2{3, -1}), {5, 5}},
            {cdiv(vec2{5, 5}, z), {3, -1}},
            {cconj(z), {1, -2}},
            {cinv(z), {0.2, -0.4}},
            {csqrt(one * vec2{-4, -1}), {0.248098, -2.015329}},
            {csqrt(cmul(z, z)), {1, 2}},
            {csqrt(z * 0), {0, 0}},
            {clog(z), {0.804719, 1.107149}},
            {cexp(clog(z)), {1, 2}},
            {cpow(z, 2.5F), {-6.960664, 2.729624}},
            {cpow(z * 0, 0), {0, 0}}};
  });
}

TEST_P(Language, RandomVectorsDrawEachComponent) {
  const Kernel draw(fast_device(), [] { return std::tuple{random<vec2>(), randn<dvec2>()}; });
  const auto [uniform, normal] = draw();
  EXPECT_NE(uniform[0], uniform[1]);
  EXPECT_NE(normal[0], normal[1]);
  EXPECT_NE(std::get<0>(draw()), uniform);
}

}  // namespace
}  // namespace raddle::test
