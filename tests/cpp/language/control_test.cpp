#include <climits>
#include <numeric>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
constexpr int count = 45;

/// Checks `body(i)`, run in a parallel loop, against `expected(i)`.
void expect_each(const Device& device, const std::function<Int(const Int&)>& body,
                 const std::function<int(int)>& expected) {
  const Field<int> results(device, {count});
  Kernel(device, [&] { parallel_for(results, [&](const Int& i) { results[i] = body(i); }); })();
  for (int i = 0; i < count; ++i) EXPECT_EQ(results.get({i}), expected(i)) << i;
}

TEST_P(Language, DivergentLoopsAndBranches) {
  expect_each(
      fast_device(),
      [](const Int& i) -> Int {
        Var n = i + 1;
        Var steps = 0;
        while_([&] { return n != 1; },
               [&] {
                 if_(n % 2 == 0, [&] { n /= 2; }, [&] { n = (3 * n) + 1; });
                 steps += 1;
               });
        return steps;
      },
      [](int i) {
        int steps = 0;
        for (int n = i + 1; n != 1; n = n % 2 == 0 ? n / 2 : (3 * n) + 1) ++steps;
        return steps;
      });
}

TEST_P(Language, BreakAndContinueActOnTheInnermostLoop) {
  expect_each(
      fast_device(),
      [](const Int& i) -> Int {
        Var total = 0;
        for_(Range(i, 0, -3), [&](const Int& a) {
          if_(a % 4 == 1, [] { continue_(); });
          for_(grid(3, Range(1, 4)), [&](const Int& b, const Int& c) {
            if_(b * c > a % 7, [] { break_(); });
            total += b + c;
          });
          total *= 2;
        });
        return total;
      },
      [](int i) {
        int total = 0;
        for (int a = i; a > 0; a -= 3) {
          if (a % 4 == 1) continue;
          for (int k = 0; k < 9 && (k / 3) * ((k % 3) + 1) <= a % 7; ++k) total += (k / 3) + (k % 3) + 1;
          total *= 2;
        }
        return total;
      });
}

TEST_P(Language, AnIndexMayBeOutOfRangeWhereItNeverRuns) {
  const auto sum_of_neighbours = [](const Value<ivec3>& v) -> Int {
    Var total = 0;
    for (int k = 0; k < 3; ++k) {
      for_(Range(k + 1, 3), [&](const Int& j) { total += v[j]; });
      for_(k + 1, [&](const Int& j) { if_(j > 0, [&] { total += v[j - 1]; }); });
    }
    return total;
  };
  EXPECT_EQ(evaluate(sum_of_neighbours, ivec3{1, 10, 100}), 222);
}

TEST_P(Language, FunctionsReturnEarly) {
  const Function factorise = [](const Int& n) {
    for_(Range(2, n), [&](const Int& d) { if_(n % d == 0, [&] { return_({d, n / d}); }); });
    return std::tuple{n, 1};
  };
  const Function bump = [](Ref<int> target) {
    if_(target > 500, [] { return_(); });
    target += 1000;
  };
  expect_each(
      fast_device(),
      [&](const Int& i) -> Int {
        const auto [smallest, rest] = factorise(i);
        Var result = (100 * smallest) + rest;
        bump(result);
        return result;
      },
      [](int i) {
        int d = 2;
        while (d < i && i % d != 0) ++d;
        const int result = d < i ? (100 * d) + (i / d) : (100 * i) + 1;
        return result > 500 ? result : result + 1000;
      });
}

TEST_P(Language, KernelsReturnEarly) {
  const Kernel find(fast_device(), [](const Array<int>& items, const Int& wanted) {
    for_(items, [&](const Int& i) { if_(items[i] == wanted, [&] { return_(i); }); });
    return -1;
  });
  const std::vector items = {5, 7, 9, 7};
  EXPECT_EQ(find(items, 7), 1);
  EXPECT_EQ(find(items, 8), -1);
}

TEST_P(Language, ASkippedOperandDoesNotRun) {
  expect_each(
      fast_device(),
      [](const Int& i) -> Int {
        Var calls = 0;
        const auto counted = [&](int weight) { return [&calls, weight] { return atomic_add(calls, weight) >= 0; }; };
        const Value both = and_(i % 2, counted(1));
        const Value either = or_(i % 3, counted(10));
        choose(i < 20, counted(100), counted(200));
        return calls + (1000 * (both + either));
      },
      [](int i) { return (i % 2) + (i % 3 == 0 ? 10 : 0) + (i < 20 ? 100 : 200) + (1000 * ((i % 2) + 1)); });
}

TEST_P(Language, VariablesCopyAndReferencesDoNot) {
  const auto copies = [](const Int& start) {
    Var a = start;
    const Value snapshot = a;
    Var copy = a;
    Var<int> moved = std::move(a);  // NOLINT(performance-move-const-arg)
    Ref<int> alias = copy;
    a += 1;  // NOLINT(bugprone-use-after-move): a move copies.
    alias += 10;
    Var<int> assigned;
    assigned = copy;
    copy = 2.9F;
    moved += 100;
    return Value<vec<int, 5>>{snapshot, a, copy, moved, assigned};
  };
  EXPECT_EQ(evaluate(copies, 1), (vec<int, 5>{1, 2, 2, 101, 11}));
}

TEST_P(Language, ReductionsCrossParallelLoops) {
  const Kernel centre(fast_device(), [](const Array<float>& x) {
    Var total = 0.F;
    Var highest = -1e9F;
    parallel_for(x, [&](const Int& i) { total += x[i]; });
    const Value mean = total / x.size();
    parallel_for(x.size(), [&](const Int& i) {
      if_(i == 0, [] { continue_(); });
      x[i] -= mean;
      atomic_max(highest, x[i]);
    });
    return std::tuple{mean, Value(highest)};
  });
  std::vector<float> x(1001);
  std::iota(x.begin(), x.end(), 0.F);
  EXPECT_EQ(centre(x), std::tuple(500.F, 500.F));
  EXPECT_EQ(x[0], 0);
  EXPECT_EQ(x[1], -499);
}

TEST_P(Language, AtomicsHandOutEachOldValueOnce) {
  constexpr int size = 5000;
  const Device device = fast_device();
  const Field<int, 0> next(device);
  const Field<int> taken(device, {size});
  const Field<ivec2> bins(device, {3});
  Kernel(device, [&] {
    parallel_for(size,
                 [&](const Int& i) {
                   taken[atomic_add(next(), 1)] += 1;
                   bins[i % 3] += {1, i};
                 },
                 {.block_size = 64, .max_threads = 2});
  })();
  EXPECT_EQ(taken.to_vector(), std::vector(size, 1));
  EXPECT_EQ(bins.get({0}), (ivec2{1667, 3 * 1666 * 1667 / 2}));
}

TEST_P(Language, ASerialLoopRunsInOrder) {
  const Kernel scan(fast_device(), [](const Array<int>& x) {
    parallel_for(Range(1, x.size()), [&](const Int& i) { x[i] += x[i - 1]; }, {.serial = true});
  });
  std::vector ones(100, 1);
  scan(ones);
  EXPECT_EQ(ones.back(), 100);
}

TEST_P(Language, LoopsReachTheEndsOfInt) {
  const Kernel visit(fast_device(), [](const Int& begin, const Array<int>& seen) {
    parallel_for(Range(begin, begin + seen.size()), [&](const Int& i) {
      Var turns = 0;
      for_(Range(i, begin + seen.size()), [&](const Int& j) { turns += j >= i; });
      seen[i - begin] += turns;
    });
  });
  std::vector<int> seen(count);
  visit(INT_MIN, seen);
  visit(INT_MAX - count, seen);
  for (int k = 0; k < count; ++k) EXPECT_EQ(seen[k], 2 * (count - k));
}

TEST_P(Language, IndicesCanPass32Bits) {
  const Kernel total(fast_device(), [](const Value<std::int64_t>& begin) {
    Var<std::int64_t> sum;
    parallel_for<std::int64_t>(Range(begin, begin + 100), [&](auto i) { sum += i; });
    return sum;
  });
  constexpr std::int64_t begin = (std::int64_t{1} << 32) - 50;
  EXPECT_EQ(total(begin), (100 * begin) + 4950);
}

}  // namespace
}  // namespace raddle::test
