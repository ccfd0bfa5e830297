#include <gmock/gmock.h>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::ElementsAre;

TEST_P(Language, RecursesFromSerialAndParallelCode) {
  if (lacks(Feature::recursion)) GTEST_SKIP();
  const Device device = exact_device();
  const Field<int, 0> calls(device);
  const Field<int> out(device, {8});
  const Recursive<Int(Int)> fibonacci = [&](const Int& n) {
    calls() += 1;
    if_(n < 2, [&] { return_(n); });
    return fibonacci(n - 1) + fibonacci(n - 2);
  };
  const int counted = Kernel(device, [&] {
    calls() = 0;
    const Int two = fibonacci(3);
    parallel_for(out, [&](const Int& i) { out[i] = two * fibonacci(i); });
    return Int(calls());
  })();
  EXPECT_THAT(out.to_vector(), ElementsAre(0, 2, 2, 4, 6, 10, 16, 26));
  EXPECT_EQ(counted, 5 + (1 + 1 + 3 + 5 + 9 + 15 + 25 + 41));
}

TEST_P(Language, TellsApartRecursiveFunctionsThatHadOneAddress) {
  if (lacks(Feature::recursion)) GTEST_SKIP();
  const Device device = exact_device();
  const Field<int> out(device, {3});
  Kernel(device, [&](const Int& exponent) {
    for (int base = 2; base < 5; ++base) {
      const Recursive<Int(Int)> power = [&](const Int& n) {
        return choose(n > 0, [&] { return base * power(n - 1); }, [] { return 1; });
      };
      out[base - 2] = power(exponent);
    }
  })(3);
  EXPECT_THAT(out.to_vector(), ElementsAre(8, 27, 64));
}

TEST_P(Language, GivesEachCallItsOwnLocalsAndRandomNumbers) {
  if (lacks(Feature::recursion)) GTEST_SKIP();
  using Pair = std::tuple<Int, Value<float>>;
  std::function<Pair(Int)> bounce;
  const Recursive<Pair(Int)> descend = [&](const Int& n) {
    Var<vec<int, 20>> scratch;
    scratch[n] = n;
    if_(n == 0, [] { return_({0, 0.F}); });
    const auto [sum, lowest] = bounce(n - 1);
    return Pair{sum + scratch[n] + scratch[n - 1], lowest + cast<float>(random<float>() < 0.5F)};
  };
  const Recursive<Pair(Int)> other = [&](const Int& n) { return descend(n); };
  bounce = [&](const Int& n) { return other(n); };
  const auto [sum, heads] = Kernel(exact_device(), [&](const Int& n) { return descend(n); })(19);
  EXPECT_EQ(sum, 190);
  EXPECT_THAT(heads, testing::AllOf(testing::Gt(0), testing::Lt(19)));
}

TEST_P(Language, StopsARunawayRecursion) {
  if (lacks(Feature::recursion)) GTEST_SKIP();
  const Recursive<Int(Int)> count = [&](const Int& n) {
    return choose(n == 0, [] { return 1; }, [&] { return count(n - 1) + count(n - 1); });
  };
  const Kernel kernel(GetParam().open({.max_call_depth = 40}), [&](const Int& n) { return count(n); });
  EXPECT_THAT([&] { kernel(-1); }, testing::ThrowsMessage<Error>(testing::HasSubstr("nest more than 40 deep")));
  EXPECT_EQ(kernel(5), 32);
}

TEST_P(Language, KeepsACallersValuesOutOfARecursiveFunction) {
  const Kernel kernel(exact_device(), [](const Int& n) {
    const Int doubled = n * 2;
    return Recursive<Int(Int)>([&](const Int& k) { return k + doubled; })(1);
  });
  EXPECT_THROW(kernel(1), Error);
}

}  // namespace
}  // namespace raddle::test
