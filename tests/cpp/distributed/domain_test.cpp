#include "raddle/distributed/domain.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "distributed/threads_as_ranks.h"
#include "raddle/driver/recording.h"
#include "support/back_ends.h"
#include "support/fails_with.h"

namespace raddle::test {
namespace {

using testing::ElementsAre;
using Indices = std::vector<std::int64_t>;

/// In row-major order.
std::vector<Indices> cells_of(const Box& box) {
  std::vector<Indices> cells(1);
  for (std::size_t axis = 0; axis < box.begin.size(); ++axis) {
    std::vector<Indices> longer;
    for (const Indices& cell : cells) {
      for (auto index = box.begin[axis]; index < box.end[axis]; ++index) longer.emplace_back(cell).push_back(index);
    }
    cells = std::move(longer);
  }
  return cells;
}

/// A random domain, in which each cell should come to hold a number that says which it is.
struct Trial {
  explicit Trial(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](int count) { return static_cast<int>(random() % count); };
    for (int axis = below(3); axis >= 0; --axis) {
      const int blocks = 1 + below(ranks > 3 ? 2 : 3);
      ranks *= blocks;
      options.blocks.push_back(blocks);
      options.periodic.push_back(below(2) == 0);
      extents.push_back(blocks + below(7));
      halo.push_back(below(4));
    }
    part = below(3) == 0 ? Halo::faces : Halo::whole;
    layout = below(2) == 0 ? StructLayout::array_of_structs : StructLayout::struct_of_arrays;
  }

  [[nodiscard]] ivec2 name_of(const Indices& cell) const {
    std::int64_t name = 0;
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      const std::int64_t index =
          options.periodic[axis] ? (cell[axis] + (4 * extents[axis])) % extents[axis] : cell[axis];
      name = (100 * name) + 10 + index;
    }
    return {static_cast<int>(name), static_cast<int>(-name)};
  }

  /// Along how many axes the cell is outside the box. With `or_ghosts`, what lies past the domain's edge is inside.
  [[nodiscard]] int axes_outside(const Box& box, const Indices& cell, bool or_ghosts) const {
    int count = 0;
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      const bool clamps = or_ghosts && !options.periodic[axis];
      const std::int64_t index = clamps ? std::clamp<std::int64_t>(cell[axis], 0, extents[axis] - 1) : cell[axis];
      count += static_cast<int>(index < box.begin[axis] || index >= box.end[axis]);
    }
    return count;
  }

  void check(const Ranks& all, const Device& device) const {
    const Domain domain(all, extents, options);
    const Box own = domain.owned();
    const View field = domain.allocate(device, embed::type_of<ivec2>, halo, layout);
    const std::vector<Indices> cells = cells_of(domain.with_halo(halo, "cells"));
    std::vector<ivec2> start;
    std::vector<ivec2> expected;
    for (const Indices& cell : cells) {
      const bool is_own = axes_outside(own, cell, true) == 0;
      const bool is_filled = part == Halo::whole || axes_outside(own, cell, false) == 1;
      start.push_back(is_own ? name_of(cell) : ivec2{});
      expected.push_back(is_own || is_filled ? name_of(cell) : ivec2{});
    }
    field.copy_from(start.data());

    // Whatever a stencil on a box may read is in place when the box is handed out.
    std::vector<Indices> visited;
    const auto work = [&](Box box) {
      std::ranges::copy(cells_of(box), std::back_inserter(visited));
      std::ranges::transform(box.begin, halo, box.begin.begin(), std::minus());
      std::ranges::transform(box.end, halo, box.end.begin(), std::plus());
      std::vector<ivec2> now(cells.size());
      field.copy_to(now.data());
      for (std::size_t k = 0; k < cells.size(); ++k) {
        if (axes_outside(box, cells[k], false) > 0) continue;
        ASSERT_EQ(now[k][0], expected[k][0]) << testing::PrintToString(cells[k]) << " on rank " << all.rank();
        ASSERT_EQ(now[k][1], expected[k][1]);
      }
    };
    domain.overlap({field}, work, part);
    std::ranges::sort(visited);
    EXPECT_EQ(visited, cells_of(own));

    std::vector<ivec2> whole;
    for (const Indices& cell : cells_of({Indices(extents.size()), extents})) whole.push_back(name_of(cell));
    const int root = ranks - 1;
    std::vector<ivec2> gathered(all.rank() == root ? whole.size() : 0);
    domain.gather(field, std::as_writable_bytes(std::span(gathered)), root);
    EXPECT_TRUE(all.rank() != root || gathered == whole);
  }

  int ranks = 1;
  Indices extents;
  Indices halo;
  DomainOptions options{{}, {}};
  Halo part;
  StructLayout layout;
};

using Split = BackEndTest;
RADDLE_TEST_ON(Split, all_back_ends());

TEST_P(Split, HalosHoldTheirOwnersCells) {
  const Device device = exact_device();
  for (unsigned seed = 0; seed < (GetParam().name == "cpu" ? 200U : 12U) && !HasFailure(); ++seed) {
    const Trial trial(seed);
    on_ranks(trial.ranks, [&](const Ranks& ranks) { trial.check(ranks, device); });
    EXPECT_FALSE(HasFailure()) << "seed " << seed;
  }
}

TEST_P(Split, ReductionsLeaveOutTheHalos) {
  const Device device = exact_device();
  std::vector<int> numbers(std::size_t{5} * 70 * 33);
  std::iota(numbers.begin(), numbers.end(), 7);
  on_ranks(4, [&](const Ranks& ranks) {
    const Domain domain(ranks, {5, 70, 33});
    const Field<int, 3> x = domain.field<int, 3>(device, {2, 1, 3});
    x.fill(-1000);
    domain.scatter(x, ranks.rank() == 2 ? numbers : std::vector<int>(), 2);
    EXPECT_EQ(domain.reduce(x), std::accumulate(numbers.begin(), numbers.end(), 0));
    EXPECT_EQ(domain.reduce(x, Opcode::min), 7);
    EXPECT_EQ(domain.gather(x), ranks.rank() == 0 ? numbers : std::vector<int>());
  });
}

TEST(Ranks, CombineValuesInOrder) {
  on_ranks(3, [](const Ranks& ranks) {
    EXPECT_EQ(ranks.local_rank(), ranks.rank());
    EXPECT_EQ(ranks.local_size(), 3);
    EXPECT_EQ(ranks.reduce(std::array{1e30, -1e30, 1.0}[ranks.rank()]), 1.0);
    EXPECT_EQ(ranks.reduce(ivec2{ranks.rank(), -ranks.rank()}, Opcode::max), (ivec2{2, 0}));
  });
}

TEST(Domain, IsCutWhereTheCutsAreSmallest) {
  on_ranks(4, [](const Ranks& ranks) {
    EXPECT_THAT(Domain(ranks, {64, 64}).blocks(), ElementsAre(2, 2));
    EXPECT_THAT(Domain(ranks, {8, 64}).blocks(), ElementsAre(1, 4));
    EXPECT_THAT(Domain(ranks, {9, 9, 9}).blocks(), ElementsAre(2, 2, 1));
    EXPECT_THAT(Domain(ranks, {64, 64}, {.blocks = {0, 1}}).blocks(), ElementsAre(4, 1));
    EXPECT_EQ(Domain(ranks, {10}).owned_by(2), (Box{{6}, {8}}));
  });
}

TEST(Domain, ExchangesMayBeInFlightTogetherOrAbandoned) {
  const Device device(Arch::cpu);
  on_ranks(2, [&](const Ranks& ranks) {
    const Domain domain(ranks, {2}, {.periodic = {true}});
    const Field<int> x = domain.field<int, 1>(device);
    const Field<std::uint8_t> y = domain.field<std::uint8_t, 1>(device, {2});
    const int own = ranks.rank();
    x.fill(own);
    y.fill(own);
    std::ignore = domain.start_exchange({y, x});
    const Exchange first = domain.start_exchange({x});
    const Exchange second = domain.start_exchange({y});
    x.set({own}, 5);
    second.finish();
    first.finish();
    EXPECT_THAT(x.to_vector(), ElementsAre(1 - own, 5, 1 - own));
    EXPECT_THAT(y.to_vector(), ElementsAre(own, 1 - own, own, 1 - own, own));
    EXPECT_THAT([&] { first.finish(); }, fails_with("already finished"));
  });
}

TEST(Domain, AMistakeOnOneRankIsAnErrorOnAll) {
  const Device device(Arch::cpu);
  on_ranks(3, [&](const Ranks& ranks) {
    const bool is_odd = ranks.rank() == 1;
    const auto domain_of = [&](const Indices& extents, const DomainOptions& options = {}) {
      return [=] { Domain(ranks, extents, options); };
    };
    EXPECT_THAT(domain_of({is_odd ? 7 : 6}), fails_with("rank 0 asks for a domain of (6) in (3) blocks"));
    EXPECT_THAT(domain_of({6}, {.periodic = {is_odd}}), fails_with("the ranks disagree"));
    EXPECT_THAT(domain_of({2, 2}), fails_with("cannot split (2, 2) cells"));
    EXPECT_THAT(domain_of({6}, {.blocks = {2}}), fails_with("into (2) blocks"));
    EXPECT_THAT(domain_of({is_odd ? 0 : 6}), fails_with("cannot have the shape (0)"));
    EXPECT_THAT(domain_of({}), fails_with("at least one axis"));
    EXPECT_THAT(domain_of({6}, {.periodic = {true, true}}), fails_with("`periodic` needs one item"));

    const Domain domain(ranks, {6});
    const auto field = [&](int halo) { return domain.field<float, 1>(device, {halo}); };
    const Field<float> x = field(1);
    const Field<float> stranger(device, {5});
    EXPECT_THAT([&] { field(is_odd ? 2 : 1); }, fails_with("rank 1 for a field of f32 with a halo of (2)"));
    EXPECT_THAT([&] { field(-1); }, fails_with("cannot be -1 cells wide"));
    EXPECT_THAT([&] { return domain.reduce(is_odd ? stranger : x); }, fails_with("not one of the domain's"));
    EXPECT_THAT([&] { return domain.reduce(x, is_odd ? Opcode::min : Opcode::max); }, fails_with("disagree"));
    EXPECT_THAT([&] { return domain.reduce(x, Opcode::bit_or); }, fails_with("cannot reduce"));
    EXPECT_THAT([&] { is_odd ? ranks.barrier() : void(domain.gather(x)); }, fails_with("rank 1 for a barrier"));
    EXPECT_THAT([&] { return domain.gather(x, ranks.rank()); }, fails_with("disagree"));
    EXPECT_THAT([&] { return domain.gather(x, 3); }, fails_with("there is no rank 3 among 3"));
    EXPECT_THAT([&] { domain.scatter(x, std::vector<float>(5)); }, fails_with("the domain's 6 cells, but has 5"));
    EXPECT_THAT([&] { return record(device, [&] { domain.exchange({x}); }); }, fails_with("a recording cannot"));
    EXPECT_EQ(ranks.reduce(1), 3);
  });
}

TEST(Domain, NeighboursNoticeDifferentExchanges) {
  const Device device(Arch::cpu);
  on_ranks(2, [&](const Ranks& ranks) {
    const Domain domain(ranks, {4});
    const Field<float> x = domain.field<float, 1>(device);
    const Field<int> y = domain.field<int, 1>(device);
    const bool is_first = ranks.rank() == 0;
    EXPECT_THAT([&] { domain.exchange({is_first ? x.view() : y.view()}); }, fails_with("sent something else"));
    EXPECT_THAT([&] { is_first ? domain.exchange({x}) : domain.exchange({x, y}); },
                fails_with(is_first ? "do all ranks exchange the same fields" : "sent something else"));
  });
}

TEST(Ranks, RefusesATransportThatIsNotAmongItsRanks) {
  struct Outsider final : Transport {
    [[nodiscard]] int rank() const override { return 2; }
    [[nodiscard]] int size() const override { return 2; }
    void send(int /*to*/, std::span<const std::byte> /*message*/) override {}
    void receive(int /*from*/, std::span<std::byte> /*message*/) override {}
    void wait() override {}
    void all_gather(std::span<const std::byte> /*own*/, std::span<std::byte> /*all*/) override {}
  };
  EXPECT_THAT([] { return Ranks(std::make_unique<Outsider>()); }, fails_with("cannot be rank 2 of 2"));
}

}  // namespace
}  // namespace raddle::test
