#include <gmock/gmock.h>

#include "language/language.h"
#include "support/fails_with.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_P(Language, PrintsValuesAndKeepsTextAsText) {
  std::string printed;
  const Device device = GetParam().open({.on_print = [&](std::string_view text) { printed += text; }});
  Kernel(device, [](const Value<float>& x) {
    print("{} 100%d ", x, " ", formatted(x, "6.2f"), " ", Value<ivec2>{-1, x}, " ", Value<mat2>{1, 0, 0, 1} > x);
    print(cast<std::uint64_t>(cast<int>(-x)), " ", formatted(cast<half>(x), ".1e"));
  })(2.5F);
  device.synchronise();
  EXPECT_EQ(printed, "{} 100%d 2.500000   2.50 [-1, 2] [[0, 0], [0, 0]]\n18446744073709551614 2.5e+00\n");
  EXPECT_THAT([&] { Kernel(device, [] { print(formatted(1.5, "d")); })(); }, fails_with("cannot format f64 as 'd'"));
}

TEST_P(Language, PrintsEachLineOfAParallelLoopWhole) {
  std::string printed;
  const Device device = GetParam().open({.on_print = [&](std::string_view text) { printed += text; }});
  Kernel(device,
         [] { parallel_for(1000, [](const Int& i) { if_(i % 3 == 0, [&] { print("<", i, " ", -i, ">"); }); }); })();
  device.synchronise();
  EXPECT_EQ(std::ranges::count(printed, '\n'), 334);
  for (int i = 0; i < 1000; i += 3) {
    EXPECT_THAT(printed, HasSubstr("<" + std::to_string(i) + " " + std::to_string(-i) + ">\n"));
  }
}

TEST_P(Language, ChecksBoundsAndStaysUsable) {
  const Device device = GetParam().open({.bounds = Bounds::checked});
  const Field<int> from = filled(device, 4, 7);
  const Field<int> to(device, {6}, {-1});
  Kernel([&](const Array<int>& source) { parallel_for(Range(-1, 5), [&](const Int& i) { to[i] = source[i]; }); })(from);
  EXPECT_THAT([&] { device.synchronise(); }, fails_with("is out of range for an array of shape [4]\n  at " __FILE__));
  EXPECT_THAT(to.to_vector(), ElementsAre(0, 7, 7, 7, 7, 0));

  // The low half of this index is in range.
  Kernel(device, [&](const Value<std::int64_t>& i) { to[i] += 1; })(std::int64_t{1} << 32);
  EXPECT_THAT([&] { return to.get({0}); },
              fails_with("index [4294967296] is out of range for an array of shape [6] that starts at [-1]"));
  EXPECT_EQ(to.get({0}), 7);
  EXPECT_THAT([&] { Kernel(device, [](const Int& i) { return Var<ivec2>{1, 2}[i] + 0; })(2); },
              fails_with("index 2 is out of range for vector(2, i32)"));
}

TEST_P(Language, SetsBoundsForOneAccessOrOneKernel) {
  const Device device = exact_device();
  const Field<int> ramp(device, {3});
  const Field<int> out(device, {5});
  Kernel(device, [&] {
    parallel_for(ramp, [&](const Int& i) { ramp[i] = i + 1; });
    parallel_for(out, [&](const Int& i) { out[i] = with(Bounds::clamped, ramp)[i - 1]; });
  })();
  EXPECT_THAT(out.to_vector(), ElementsAre(1, 1, 2, 3, 3));
  const Kernel stray(device, [&](const Int& i) {
    set_bounds(Bounds::checked);
    return Int(ramp[i]);
  });
  EXPECT_THAT([&] { stray(3); }, fails_with("index [3] is out of range"));
  EXPECT_EQ(stray(2), 3);
}

TEST_P(Language, ChecksAssertionsAndDivisionOnlyWhenDebugging) {
  const auto body = [](const Int& limit, const Int& divisor) {
    parallel_for(100, [&](const Int& i) { assert_(i != limit, "reached ", i, " {} %s"); });
    return 10 / divisor;
  };
  EXPECT_EQ(Kernel(exact_device(), body)(42, 0), 0);
  const Kernel checked(GetParam().open({.debug = true}), body);
  EXPECT_THAT([&] { checked(42, 1); }, fails_with("reached 42 {} %s"));
  EXPECT_THAT([&] { checked(-1, 0); }, fails_with("integer division of 10 by 0"));
  EXPECT_EQ(checked(-1, 5), 2);
}

TEST_P(Language, WarnsOfLostPrecisionAndOfRaces) {
  std::vector<std::string> warnings;
  const Device device = GetParam().open({.on_warning = [&](const std::string& text, const auto& locations) {
    EXPECT_EQ(locations.at(0).file, __FILE__);
    warnings.push_back(text);
  }});
  const Field<std::uint8_t> bytes(device, {4});
  Kernel(device, [&](const Value<float>& x) {
    Var<int> last = 0;
    parallel_for(bytes, [&](const Int& i) {
      bytes[i] = i & 255;
      bytes[i] += x;
      last = i;
    });
  })(1.F);
  EXPECT_THAT(warnings,
              ElementsAre("this atomic update may lose precision: f32 into u8", HasSubstr("iterations race")));
}

}  // namespace
}  // namespace raddle::test
