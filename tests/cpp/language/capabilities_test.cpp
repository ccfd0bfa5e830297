// Kernels on devices that lack optional features.
#include <gmock/gmock.h>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::Each;
using testing::ElementsAre;

class Lacking : public Language {
 protected:
  static Device plainest(DeviceOptions options = {}) {
    options.without = {Feature::float64, Feature::int64_atomics};
    return GetParam().open(options);
  }
};

auto is_refused(const std::string& does, const std::string& feature) {
  return testing::ThrowsMessage<Error>(
      testing::HasSubstr(does + ", but this device lacks the capability '" + feature + "'\n  at " __FILE__));
}

TEST_P(Lacking, WhatCannotBeHadIsNamedAtItsLine) {
  const Device device = plainest();
  const Field<double> reals(device, {4});
  const Field<std::int64_t> counts(device, {4});
  const Recursive<Int(Int)> down = [&](const Int& n) {
    return choose(n == 0, [] { return 0; }, [&] { return down(n - 1); });
  };
  const Foreign twice(+[](int n) { return 2 * n; });
  EXPECT_THAT([&] { Kernel(device, [&](const Int& n) { reals[0] = cast<double>(n); })(1); },
              is_refused("uses f64", "float64"));
  EXPECT_THAT([&] { Kernel(device, [&] { parallel_for(99, [&](const Int& i) { counts[i % 4] += 1; }); })(); },
              is_refused("updates i64 atomically", "int64_atomics"));
  EXPECT_THAT([&] { Kernel(device, [&](const Int& n) { return down(n); })(1); }, is_refused("recurses", "recursion"));
  EXPECT_THAT([&] { Kernel(device, [&](const Int& n) { return twice(n); })(1); },
              is_refused("calls external code", "external_code"));
}

TEST_P(Lacking, ARoutineThatDoesNotRecurseIsCalled) {
  const Device device = plainest();
  const Field<int> out(device, {3});
  const Recursive<Int(Int)> square = [](const Int& n) { return n * n; };
  const Recursive<Int(Int)> both = [&](const Int& n) { return square(n) + square(out[n] + 1); };
  Kernel(device, [&] { parallel_for(out, [&](const Int& i) { out[i] = both(i); }); })();
  EXPECT_THAT(out.to_vector(), ElementsAre(1, 2, 5));
}

TEST_P(Lacking, GeneratedCodeNeedsNoOptionalFeature) {
  std::string printed;
  const Device device = plainest(
      {.fast_math = false, .bounds = Bounds::checked, .on_print = [&](std::string_view text) { printed += text; }});
  const Field<float> x = filled(device, 3, 1e9F);
  const Kernel kernel(device, [&](const Int& last) {
    parallel_for(x, [&](const Int& i) { x[i] = sin(x[i]) + floor(random<float>()); });
    print(x[last], " ", sqrt(1 / x[0]));
  });
  kernel(2);
  device.synchronise();
  EXPECT_EQ(printed, "0.545843 1.353524\n");
  kernel(3);
  EXPECT_THAT([&] { device.synchronise(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("is out of range")));
}

TEST_P(Lacking, NarrowNeighboursLoseNothing) {
  const Device device = plainest();
  const Field<std::uint8_t> bytes(device, {4099});
  const Field<std::int16_t> counts(device, {7});
  Kernel(device, [&] {
    parallel_for(bytes, [&](const Int& i) {
      bytes[i * 1025 % 4099] = std::uint8_t{200};
      if_(i < 4095, [&] { counts[i % 7] -= std::int16_t{1}; });
    });
  })();
  EXPECT_THAT(bytes.to_vector(), Each(200));
  EXPECT_THAT(counts.to_vector(), Each(-585));
}

RADDLE_TEST_ON(Lacking, vulkan_back_ends());

}  // namespace
}  // namespace raddle::test
