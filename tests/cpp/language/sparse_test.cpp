// The C++ side of sparse fields. The Python tests go into their meaning at length.
#include <gmock/gmock.h>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using Cell = std::array<std::int64_t, 2>;
using namespace levels;

struct Hit {
  float depth = 0;
  ivec2 pixel;
  bool operator==(const Hit&) const = default;
};
RADDLE_STRUCT(Hit, depth, pixel);

TEST_P(Language, SparseLoopsVisitWhatWritesActivated) {
  const Device device = fast_device();
  const Kernel sum = [](const Field<int, 2>& field) {
    Var total = 0;
    parallel_for(field, [&](const Int& i, const Int& j) { total += 1000 + field(i, j) + field(i + 1, j); });
    return Int(total);
  };
  for (const Description& top : {pointer({3, 5}), hash({3, 5}), bitmasked({3, 5})}) {
    const auto [x, y] = sparse<2, int, vec2>(device, {top, dense({8, 8})}, {-8, 0});
    const Level blocks = Level(x).parent();
    Kernel(device, [&] { parallel_for(500, [&](const Int& k) { x((k % 2) - 1, 9) += 1; }); })();
    EXPECT_EQ(sum(x), (128 * 1000) + (2 * 500));
    y.set({15, 39}, {1, 2});
    EXPECT_EQ(y.get({15, 39}), (vec2{1, 2}));

    Kernel(device, [&] {
      parallel_for(blocks, [&](const Int& i, const Int& j) { if_(i == 2, [&] { blocks.deactivate(i, j); }); });
      if_(blocks.is_active(blocks.index_of(x, ivec2{-1, 9})), [&] { blocks.activate(2, 0); });
    })();
    EXPECT_EQ(y.get({15, 39}), (vec2{0, 0}));
    EXPECT_TRUE(blocks.on_host().is_active(Cell{2, 0}));
    EXPECT_EQ(blocks.active_cells(), 3);
    blocks.deactivate_all();
    EXPECT_EQ(sum(x), 0);
  }
}

TEST_P(Language, SparseListsTakeStructs) {
  const Device device = fast_device();
  const auto [hits] = sparse<2, Hit>(device, {pointer({4}), levels::dynamic(100, 8)}, {10, 1});
  const Kernel shoot = [](const Field<Hit, 2>& lists) {
    parallel_for(90, [&](const Int& k) { List(lists, 10 + (k % 3)).append({k, Value<ivec2>{k, 7}}); });
    List(lists, 11).clear();
    Var total = 0.F;
    parallel_for(lists, [&](const Value<ivec2>& cell) { total += lists[cell].depth; });
    return std::tuple(Value<float>(total), List(lists, 12).length(), List(lists, 13).append(Hit{0.5F, {1, 2}}));
  };
  EXPECT_EQ(shoot(hits), std::tuple(2670.F, 30, 1));
  EXPECT_EQ(hits.get({13, 1}), (Hit{0.5F, {1, 2}}));
  EXPECT_EQ(Level(hits).pool().blocks, 9);
}

TEST_P(Language, SparseLevelsOfATreeMayBranch) {
  const Device device = fast_device();
  constexpr std::array axis{0};
  LayoutTree tree;
  const LayoutTree::Level top = tree.pointer(LayoutTree::root, axis, std::array<std::int64_t, 1>{50}, 2);
  tree.place(top, {Scalar::i32});
  tree.place(tree.bitmasked(top, axis, std::array<std::int64_t, 1>{2}), {Scalar::i32});
  const std::vector<View> views = tree.allocate(device);
  const Field<int> coarse(views[0]);
  const Field<int> fine(views[1]);
  fine.set({7}, 1);
  Kernel(device, [&] {
    no_activate(fine);
    parallel_for(100, [&](const Int& k) { fine[k] += 2; });
    parallel_for(Level<1>(SparseLevel(views[0], top)), [&](const Int& k) { coarse[k] = 9; });
  })();
  EXPECT_EQ(std::tuple(fine.get({7}), fine.get({6}), coarse.get({3})), std::tuple(3, 0, 9));

  Kernel(device, [&] { parallel_for(50, [&](const Int& k) { coarse[k] += 1; }); })();
  EXPECT_THAT([&] { device.synchronise(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("a larger capacity")));
  EXPECT_EQ(coarse.get({3}), 10);
  const Kernel clear = [](const Array<int>& array) { array[0] = 0; };
  EXPECT_THAT([&] { clear(fine); }, testing::ThrowsMessage<Error>(testing::HasSubstr("cannot be passed as an array")));
}

}  // namespace
}  // namespace raddle::test
