#include "driver/fixture.h"
#include "driver/view_state.h"
#include "raddle/driver/tree.h"

namespace raddle::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Axes = std::vector<int>;

class Views : public BackEndTest {};

/// A byte, a vector and a double in each cell of a 6 by 4 grid, in blocks of 3 by 2.
std::vector<View> blocked_structs(const Device& device) {
  LayoutTree tree;
  const auto cells = tree.dense(tree.dense(LayoutTree::root, Axes{0, 1}, Extents{2, 2}), Axes{0, 1}, Extents{3, 2});
  tree.place(cells, {Scalar::u8});
  tree.place(cells, ivec3, Extents{-3, 10});
  tree.place(cells, {Scalar::f64});
  return tree.allocate(device);
}

TEST_P(Views, MembersOfBlockedStructsAreCopiedAndFilledApart) {
  const std::vector<View> members = blocked_structs(exact_device());
  const std::uint8_t byte = 0xee;
  const double real = 0.1;
  members[0].fill(&byte);
  members[1].copy_from(counting(72).data());
  members[2].fill(&real);
  EXPECT_THAT(contents<std::uint8_t>(members[0]), Each(byte));
  EXPECT_EQ(contents(members[1]), counting(72));
  EXPECT_THAT(contents<double>(members[2]), Each(real));

  Ints cell(3);
  members[1].read(Extents{1, 12}, cell.data());
  EXPECT_EQ(cell, counting(3, 3 * ((4 * 4) + 2)));
  members[1].write(Extents{-3, 11}, Ints{7, 8, 9}.data());
  EXPECT_EQ(contents(members[1].component(2))[1], 9);
}

TEST_P(Views, AKernelIndexesBlockedStructsAsTheHostDoes) {
  const Device device = exact_device();
  const View vectors = blocked_structs(device)[1];
  launch(traced(device,
                [&](Trace& trace) { trace.capture(vectors).at(std::array{number(1), number(12)}).store(number(5)); }));
  Ints wanted(72);
  std::fill_n(wanted.begin() + 54, 3, 5);
  EXPECT_EQ(contents(vectors), wanted);
}

TEST_P(Views, FillsRepeatAnyCell) {
  const Device device = exact_device();
  const View vectors = View::allocate(device, ivec3, Extents{2});
  vectors.fill(Ints{4, 4, 4}.data());
  EXPECT_THAT(contents(vectors), Each(4));
  vectors.fill(Ints{1, 2, 3}.data());
  vectors.component(1).fill(Ints{9}.data());
  EXPECT_THAT(contents(vectors), ElementsAre(1, 9, 3, 1, 9, 3));

  const View bytes = View::allocate(device, {Scalar::u8}, Extents{7});
  const std::uint8_t byte = 3;
  bytes.fill(&byte);
  EXPECT_THAT(contents<std::uint8_t>(bytes), Each(byte));
}

TEST_P(Views, EmptyAndRankZeroViewsWork) {
  const Device device = exact_device();
  const View empty = View::allocate(device, ivec3, Extents{4, 0});
  empty.fill(Ints{1, 2, 3}.data());
  EXPECT_EQ(empty.extents(), (Extents{4, 0}));
  EXPECT_TRUE(contents(empty).empty());
  const View single = View::allocate(device, i32, {});
  single.write({}, Ints{6}.data());
  EXPECT_THAT(contents(single), ElementsAre(6));
}

RADDLE_TEST_ON(Views, compiling_back_ends());

TEST(LayoutTree, SplitsThatChangeNoAddressLeaveOneDigit) {
  LayoutTree tree;
  const auto inner = tree.dense(tree.dense(LayoutTree::root, Axes{0}, Extents{4}), Axes{0}, Extents{8});
  tree.place(inner, i32);
  EXPECT_EQ(tree.extents(inner), Extents{32});
  EXPECT_EQ(tree.allocate(Device(Arch::interpreter))[0].layout(), Layout::row_major(Extents{32}));
}

TEST(LayoutTree, AxesKeepTheirNumbersWhateverTheNesting) {
  LayoutTree tree;
  tree.place(tree.dense(tree.dense(LayoutTree::root, Axes{1}, Extents{5}), Axes{0}, Extents{3}), i32);
  EXPECT_EQ(tree.allocate(Device(Arch::interpreter))[0].layout(), (Layout{{{0, {{3, 1}}}, {0, {{5, 3}}}}}));
}

TEST(LayoutTree, RejectsWhatCannotBeLaidOut) {
  const Device device(Arch::interpreter);
  LayoutTree tree;
  EXPECT_THAT([&] { tree.dense(7, Axes{0}, Extents{1}); }, fails_with("no such level"));
  EXPECT_THAT([&] { tree.dense(0, Axes{0}, Extents{1, 2}); }, fails_with("1 axes cannot take 2 extents"));
  EXPECT_THAT([&] { tree.dense(0, Axes{-1}, Extents{1}); }, fails_with("no axis -1"));
  EXPECT_THAT([&] { tree.dense(0, Axes{0, 0}, Extents{1, 2}); }, fails_with("splits axis 0 twice"));
  EXPECT_THAT([&] { View::allocate(device, i32, Extents{-1}); }, fails_with("an extent of -1"));
  EXPECT_THAT([&] { View::allocate(device, i32, Extents{1}, Extents{1, 2}); }, fails_with("cannot take 2 offsets"));
  EXPECT_THAT([&] { View::allocate(device, i32, Extents{1}, Extents{dynamic}); }, fails_with("is too large"));
  EXPECT_THAT([&] { View::allocate(device, {Scalar::i32, Shape::vector(0)}, {}); }, fails_with("has no components"));
  EXPECT_THAT([&] { View::allocate(device, i32, Extents{1LL << 40, 1LL << 40}); }, fails_with("out of memory"));
}

TEST(View, RejectsBadAccesses) {
  const View view = View::allocate(Device(Arch::interpreter), ivec3, Extents{4}, Extents{-1});
  Ints cells(6);
  EXPECT_THAT([&] { view.read(Extents{3}, cells.data()); },
              fails_with("index 3 is outside the range [-1, 3) of axis 0"));
  EXPECT_THAT([&] { view.read(Extents{0, 0}, cells.data()); }, fails_with("needs 1 indices, not 2"));
  EXPECT_THAT([&] { return view.component(3); }, fails_with("has no component 3"));
  EXPECT_THAT([&] { return View().rank(); }, fails_with("the view is empty"));
  EXPECT_THAT([&] { borrow(cells.data(), 2, 1, false).fill(cells.data()); }, fails_with("read-only"));
  EXPECT_THAT([&] { View::borrow(cells.data(), ivec3, Extents{3, 2}, Extents{8, 4}, true); },
              fails_with("shape (3, 2) does not end with the axes of vector(3, i32)"));
  EXPECT_THAT([&] { View::borrow(cells.data(), i32, Extents{3}, Extents{6}, true); }, fails_with("aligned to 4 bytes"));
  EXPECT_THAT([&] { View::borrow(cells.data(), i32, Extents{3}, {}, true); }, fails_with("a stride for each extent"));
}

bool overlap(const View& a, const View& b) { return driver::may_overlap(a.state(), b.state()); }

TEST(Overlap, MembersAndComponentsOfOneBufferAreApart) {
  const std::vector<View> members = blocked_structs(Device(Arch::interpreter));
  EXPECT_FALSE(overlap(members[0], members[1]));
  EXPECT_FALSE(overlap(members[1].component(0), members[1].component(2)));
  EXPECT_TRUE(overlap(members[1].component(2), members[1].component(2)));
  EXPECT_TRUE(overlap(members[1], members[1].component(2)));
}

TEST(Overlap, BorrowedViewsThatShareAScalarAreNeverApart) {
  Ints memory(128);
  std::vector<std::pair<View, Ints>> views;
  for (const int first : {40, 41, 43, 46}) {
    for (const int outer : {-6, -1, 0, 2, 3, 4, 6}) {
      for (const int inner : {-1, 1, 2, 5}) {
        std::iota(memory.begin(), memory.end(), 0);
        const View view = View::borrow(&memory[first], i32, Extents{4, 2}, Extents{4 * outer, 4 * inner}, true);
        views.emplace_back(view, contents(view));
      }
    }
  }
  for (const auto& [a, cells_of_a] : views) {
    for (const auto& [b, cells_of_b] : views) {
      const bool share = std::ranges::find_first_of(cells_of_a, cells_of_b) != cells_of_a.end();
      ASSERT_TRUE(!share || overlap(a, b));
    }
  }
  EXPECT_FALSE(overlap(borrow(memory.data(), 8, 3), borrow(&memory[2], 8, 3)));
}

}  // namespace
}  // namespace raddle::test
