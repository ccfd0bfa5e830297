#include <gmock/gmock.h>

#include <numeric>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;

template <class T>
void expect_exchanges(const Device& device) {
  constexpr int n = 100;
  const Field<T> cells(device, {2});
  const Field<int> seen(device, {n});
  const auto [last, count] = Kernel(device, [&] {
    parallel_for(n, [&](const Int& i) {
      seen[i] = cast<int>(atomic_exchange(cells[0], cast<T>(i + 1)));
      Var<T> old = atomic_load(cells[1]);
      while_([&] { return atomic_compare_and_swap(cells[1], old, cast<T>(old + 1)) != old; },
             [&] { old = atomic_load(cells[1]); });
    });
    return std::tuple{cast<int>(cells[0]), cast<int>(cells[1])};
  })();
  std::vector<int> all = seen.to_vector();
  all.push_back(last);
  std::vector<int> expected(n + 1);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_THAT(all, testing::UnorderedElementsAreArray(expected));
  EXPECT_EQ(count, n);
}

TEST_P(Language, ExchangesAndComparesAtEveryWidth) {
  const Device device = exact_device();
  expect_exchanges<std::int8_t>(device);
  expect_exchanges<half>(device);
  expect_exchanges<bfloat16>(device);
  expect_exchanges<float>(device);
  expect_exchanges<std::uint64_t>(device);
}

TEST_P(Language, GuardsAPlainUpdateWithASpinLock) {
  const Device device = exact_device();
  const Field<int, 0> lock(device);
  const Field<int, 0> total(device);
  Kernel(device, [&] {
    parallel_for(2000, [&](const Int& i) {
      Var<bool> done = false;
      while_([&] { return !done; },
             [&] {
               if_(atomic_compare_and_swap(lock(), 0, 1) == 0, [&] {
                 total() = total() + i;
                 atomic_store(lock(), 0);
                 done = true;
               });
             });
    });
  })();
  EXPECT_EQ(total.get({}), 1999 * 1000);
}

TEST_P(Language, ScattersIntoArraysOfEverySizeClass) {
  const Device device = fast_device();
  const Field<int> keys(device, {30000});
  const Kernel count = [](const Array<int>& from, const Array<int>& bins) {
    parallel_for(from, [&](const Int& i) { from[i] = i % 1000 * (bins.size() / 1000); });
    parallel_for(from, [&](const Int& i) { bins[from[i]] += 1; });
  };
  for (const int size : {1000, 5000, 300000}) {
    const Field<int> bins(device, {size});
    count(keys, bins);
    const std::vector<int> counts = bins.to_vector();
    EXPECT_EQ(std::ranges::count(counts, 30), 1000);
    EXPECT_EQ(std::ranges::count(counts, 0), size - 1000);
  }
}

TEST_P(Language, CountsAndReversesBitsByTheTrueWidth) {
  EXPECT_EQ(evaluate([](const auto& x) { return ctz(x); }, std::uint16_t{0}), 16);
  EXPECT_EQ(evaluate([](const auto& x) { return ctz(x); }, std::int64_t{1} << 40), 40);
  EXPECT_EQ(evaluate([](const auto& x) { return reverse(x); }, std::int8_t{1}), -128);
  EXPECT_EQ(evaluate([](const auto& x) { return reverse(x); }, 0x12345678U), 0x1e6a2c48U);
}

}  // namespace
}  // namespace raddle::test
