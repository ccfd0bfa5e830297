// Loops whose accesses some back end rearranges, each against the same loop on the host.
#include <gmock/gmock.h>

#include <numeric>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;

class Patterns : public BackEndTest {};

/// Scatters the numbers below `limit`, reaching both ends.
template <class I>
I scrambled(const I& i, int limit) {
  return (i * 37 + (i / 3)) % limit;
}

template <class T, int length>
void check_gathered_vectors(const Device& device) {
  using Cell = vec<T, length>;
  constexpr int cell_count = 23;
  // Borrowed, so there is no margin to hide a stray read in.
  std::vector<Cell> cells(cell_count);
  for (int k = 0; k < cell_count * length; ++k) cells[k / length][k % length] = static_cast<T>(k);
  std::vector<Cell> found(101);
  Kernel(device, [](const Array<Cell>& from, const Array<Cell>& to) {
    parallel_for(to, [&](const Int& i) {
      // Idle lanes hold a wild index.
      const Int at = select(i % 7 == 2, 1 << 27, scrambled(i, cell_count - 1));
      if_(i % 7 != 2, [&] { to[i] = from[at] ^ from[at + 1]; });
    });
  })(cells, found);
  for (int k = 0; k < std::ssize(found) * length; ++k) {
    const int at = (scrambled(k / length, cell_count - 1) * length) + (k % length);
    ASSERT_EQ(found[k / length][k % length], k / length % 7 == 2 ? 0 : static_cast<T>(at ^ (at + length))) << k;
  }
}

TEST_P(Patterns, GathersNeighbouringVectors) {
  check_gathered_vectors<int, 3>(exact_device());
  check_gathered_vectors<std::uint8_t, 3>(exact_device());
  check_gathered_vectors<std::int64_t, 5>(exact_device());
}

TEST_P(Patterns, OneKernelServesShortRowsOfEachLength) {
  const Device device = exact_device();
  const Kernel mirror = [](const Array<int, 2>& from, const Array<int, 2>& to, const Array<int>& sums) {
    parallel_for(from, [&](const Int& i, const Int& k) {
      to(i, from.extent(1) - 1 - k) = from(i, k) + k;
      sums[k] += from(i, k);
    });
  };
  constexpr int rows = 301;
  for (const int length : {3, 1, 7, 9, 3}) {
    std::vector<int> cells(std::size_t{rows} * length);
    std::iota(cells.begin(), cells.end(), 0);
    std::vector<int> wanted(cells.size());
    std::vector<int> wanted_sums(length);
    for (const int cell : cells) {
      const int k = cell % length;
      wanted[cell + length - 1 - (2 * k)] = cell + k;
      wanted_sums[k] += cell;
    }
    const Field<int, 2> from(device, {rows, length});
    const Field<int, 2> to(device, {rows, length});
    const Field<int> sums(device, {length});
    from.copy_from(cells);
    mirror(from, to, sums);
    EXPECT_EQ(to.to_vector(), wanted) << length;
    EXPECT_EQ(sums.to_vector(), wanted_sums) << length;
  }
}

TEST_P(Patterns, ScattersSumsOfVectors) {
  for (const int threads : {1, 3}) {
    const Device device = GetParam().open({.threads = threads});
    constexpr int cell_count = 9001;
    constexpr int count = 20011;
    const Field<vec3> sums(device, {cell_count});
    const Field<std::int64_t> lowest(device, {cell_count});
    Kernel(device, [&] {
      parallel_for(count, [&](const Int& i) {
        const Int at = scrambled(i, cell_count - 4);
        for (int k = 0; k < 5; ++k) sums[at + k] += Value<vec3>{i % 5, k, 1};
        if_(i % 64 != 9, [&] {
          for (const int k : {0, 1, 3}) atomic_min(lowest[at + k], k - i);
        });
      });
    })();
    std::vector<vec3> wanted_sums(cell_count);
    std::vector<std::int64_t> wanted_lowest(cell_count);
    for (int i = 0; i < count; ++i) {
      const int at = scrambled(i, cell_count - 4);
      for (int k = 0; k < 15; ++k)
        wanted_sums[at + (k / 3)][k % 3] += static_cast<float>(std::array{i % 5, k / 3, 1}[k % 3]);
      for (const int k : {0, 1, 3})
        wanted_lowest[at + k] = std::min<std::int64_t>(wanted_lowest[at + k], i % 64 != 9 ? k - i : 0);
    }
    EXPECT_TRUE(sums.to_vector() == wanted_sums);
    EXPECT_TRUE(lowest.to_vector() == wanted_lowest);
  }
}

TEST_P(Patterns, ScattersIntoALargeArrayFromFewIterationsOrMany) {
  const Device device = GetParam().open({.threads = 2});
  const Kernel count_up(device, [](const Array<int>& targets, const Array<int>& counts, const Array<int>& parities) {
    parallel_for(targets, [&](const Int& i) {
      counts[targets[i]] += 1;
      parities[targets[i] & 1] += 1;
    });
  });
  for (const int count : {0, 6, 80000}) {
    std::vector<int> targets(count);
    std::vector<int> wanted(300001, 7);
    std::vector<int> counts = wanted;
    std::vector<int> parities(2);
    for (int i = 0; i < count; ++i) ++wanted[targets[i] = 300000 - (i * 37 % 300000)];
    count_up(targets, counts, parities);
    EXPECT_TRUE(counts == wanted) << count;
    EXPECT_THAT(parities, testing::Each(count / 2));
  }
}

TEST_P(Patterns, VisitsTheInteriorOfALargeGridOnce) {
  const Device device = exact_device();
  constexpr int rows = 520;
  constexpr int columns = 610;
  const Field<int, 2> cells(device, {rows, columns});
  Kernel(device, [&] {
    parallel_for(grid(Range(2, rows - 3), Range(1, columns - 1)),
                 [&](const Int& i, const Int& j) { cells(i, j) += i - j; });
  })();
  const std::vector<int> found = cells.to_vector();
  for (int cell = 0; cell < rows * columns; ++cell) {
    const auto [i, j] = std::div(cell, columns);
    ASSERT_EQ(found[cell], i >= 2 && i < rows - 3 && j >= 1 && j < columns - 1 ? i - j : 0) << i << ", " << j;
  }
}

TEST_P(Patterns, SharesAnInnerLoopBetweenIterations) {
  const Device device = exact_device();
  constexpr int count = (1 << 18) + 3;
  std::vector<int> numbers(19);
  std::iota(numbers.begin(), numbers.end(), 1);
  const Field<int> terms(device, {19});
  terms.copy_from(numbers);
  const auto weigh = [&](const Int& i) {
    Var total = i;
    for_(terms, [&](const Int& k) { total += terms[k] * (i % 5); });
    return total;
  };
  const Field<int> line(device, {count});
  const Field<int, 2> box(device, {27, 5});
  Kernel(device, [&](const Array<int, 2>& cells) {
    parallel_for(line, [&](const Int& i) { line[i] += weigh(i); });
    parallel_for(cells, [&](const Int& i, const Int& j) { cells(i, j) += weigh((5 * i) + j); });
  })(box);
  for (const std::vector<int>& found : {line.to_vector(), box.to_vector()}) {
    for (int i = 0; i < std::ssize(found); ++i) ASSERT_EQ(found[i], i + (190 * (i % 5))) << i;
  }
}

/// Each turn reads what the last one wrote. The rows start and end at every place in an aligned group.
template <class T>
void check_walks_along_rows(const Device& device, int begin, bool is_backward) {
  constexpr int rows = 45;
  constexpr int columns = 48;
  const auto column = [&](const auto& turn) { return is_backward ? columns - 1 - turn : turn + 0; };
  std::vector<T> wanted(rows * columns);
  for (int cell = 0; cell < rows * columns; ++cell) wanted[cell] = static_cast<T>(scrambled(cell, 11));
  const std::vector<T> given = wanted;
  const Field<T, 2> terms(device, {rows, columns});
  const Field<T, 2> cells(device, {rows, columns});
  terms.copy_from(given);
  cells.copy_from(given);
  Kernel(device, [&] {
    parallel_for(rows, [&](const Int& i) {
      for_(Range(begin, i), [&](const Int& k) {
        cells(i, column(k)) = cells(i, column(k - 1)) - cells(i, column(k + 1)) + terms(i, column(k));
      });
    });
  })();
  for (int i = 0; i < rows; ++i) {
    const auto at = [&](int turn) { return (i * columns) + column(turn); };
    for (int k = begin; k < i; ++k)
      wanted[at(k)] = static_cast<T>(wanted[at(k - 1)] - wanted[at(k + 1)] + given[at(k)]);
  }
  EXPECT_EQ(cells.to_vector(), wanted) << begin << (is_backward ? ", backward" : "");
}

TEST_P(Patterns, WalksAlongRowsEitherWay) {
  for (const bool is_backward : {false, true}) {
    for (const int begin : {1, 2, 3, 4}) check_walks_along_rows<int>(exact_device(), begin, is_backward);
    check_walks_along_rows<double>(exact_device(), 1, is_backward);
    check_walks_along_rows<std::int8_t>(exact_device(), 2, is_backward);
  }
}

TEST_P(Patterns, VisitsEachCellOnceWhenIterationsEndAtDifferentTimes) {
  const Device device = exact_device();
  for (const auto& [planes, rows, columns] : {std::array{1, 516, 512}, {1, 519, 520}, {3, 173, 528}, {1, 512, 516}}) {
    const Field<int, 3> cells(device, {planes, rows, columns});
    Kernel(device, [&] {
      parallel_for(cells, [&](const Int& h, const Int& i, const Int& j) {
        Var total = (h << 20) + (i << 10) + j;
        while_([&] { return total % 3 != 0; }, [&] { total += 1 << 22; });
        cells(h, i, j) += total;
      });
    })();
    const std::vector<int> found = cells.to_vector();
    for (int cell = 0; cell < std::ssize(found); ++cell) {
      int total = ((cell / columns / rows) << 20) + ((cell / columns % rows) << 10) + (cell % columns);
      while (total % 3 != 0) total += 1 << 22;
      ASSERT_EQ(found[cell], total) << cell << " of rows of " << columns;
    }
  }
}

TEST_P(Patterns, OverwritesMoreThanACacheHoldsAtAnyAlignment) {
  const Device device = exact_device();
  std::vector<std::int64_t> cells(4300000);
  const Kernel number(device,
                      [](const Array<std::int64_t>& part) { parallel_for(part, [&](const Int& i) { part[i] = i; }); });
  const int to_line = static_cast<int>(-std::bit_cast<std::uintptr_t>(cells.data()) % 128 / sizeof(std::int64_t));
  for (const int first : {to_line, to_line + 1}) {
    const std::span part = std::span(cells).subspan(first);
    number(part);
    EXPECT_EQ(std::ranges::adjacent_find(part, [](auto a, auto b) { return b != a + 1; }), part.end());
    EXPECT_EQ(part.front(), 0);
  }
}

RADDLE_TEST_ON(Patterns, compiling_back_ends());

}  // namespace
}  // namespace raddle::test
