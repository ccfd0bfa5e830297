// Views that share memory: slices, split components and memory that Raddle does not own.
#include <gmock/gmock.h>

#include <numeric>

#include "language/language.h"
#include "support/fails_with.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using Extents = std::vector<std::int64_t>;
using testing::ElementsAre;

template <int rank>
Field<int, rank> counting(const Field<int, rank>& field) {
  std::vector<int> cells(field.size());
  std::iota(cells.begin(), cells.end(), 0);
  field.copy_from(cells);
  return field;
}

TEST_P(Language, SlicesHaveTheirOwnLengthAndBounds) {
  const Device device = exact_device();
  const Field<int, 2> table = counting(Field<int, 2>(device, {3, 5}, {-1, 10}));
  const Field<int> sums(device, {3});
  const Kernel run(device, [&](const Int& length) {
    parallel_for(sums, [&](const Int& i) {
      const Array<int> backwards = table.select(i - 1).slice(4, length, 0, -2);
      for_(backwards, [&](const Int& j) { sums[i] += backwards[j]; });
    });
    return with(Bounds::clamped, table.slice(11, length, 1))(9, 9);
  });
  EXPECT_EQ(run(2), 12);
  EXPECT_THAT(sums.to_vector(), ElementsAre(6, 16, 26));
}

TEST_P(Language, HostSlicesAreAssignedEvenIfTheyOverlap) {
  const Field<int> x = counting(Field<int>(exact_device(), {6}));
  x.part(1, 5).view().assign(x.part(0, 5).view());
  EXPECT_THAT(x.to_vector(), ElementsAre(0, 0, 1, 2, 3, 4));
  x.part(0, 2).view().assign(x.part(5, 2, 0, -2).view());
  x.part(3, 2, 0, 2).view().assign(x.part(0, 2).view());
  EXPECT_THAT(x.to_vector(), ElementsAre(4, 2, 1, 4, 3, 2));
  EXPECT_THAT([&] { x.view().assign(x.part(0, 2).view()); }, fails_with("cannot copy (2) cells of i32 to (6)"));
}

TEST_P(Language, CellsAreAssignedBetweenDevices) {
  const Field<int> here = counting(Field<int>(exact_device(), {6}));
  const Field<int> there(Device(Arch::cpu), {6});
  there.view().assign(here.view());
  EXPECT_THAT(there.to_vector(), ElementsAre(0, 1, 2, 3, 4, 5));
  here.part(0, 3).view().assign(there.part(5, 3, 0, -2).view());
  here.part(5, 3, 0, -1).view().assign(there.part(0, 3).view());
  there.part(0, 3, 0, 2).view().assign(here.part(0, 3).view());
  EXPECT_THAT(here.to_vector(), ElementsAre(5, 3, 1, 2, 1, 0));
  EXPECT_THAT(there.to_vector(), ElementsAre(5, 1, 3, 3, 1, 5));
}

TEST_P(Language, ComponentsCanLieApart) {
  const Field<ivec3> x(exact_device(), {37}, {}, StructLayout::struct_of_arrays);
  Kernel([](const Field<ivec3>& cells) { parallel_for(cells, [&](const Int& i) { cells[i] = {i, 2 * i, 3 * i}; }); })(
      x);
  EXPECT_EQ(x.view().byte_strides().front(), 4);
  EXPECT_EQ(x.get({36}), (ivec3{36, 72, 108}));

  const auto part = [&](int number) { return x.view().component(number); };
  const Field<ivec2> swapped(View::join(std::array{part(2), part(0)}, Shape::vector(2)).value());
  EXPECT_EQ(swapped.get({1}), (ivec2{3, 1}));
  EXPECT_FALSE(View::join(std::array{part(0), part(2), part(1)}, Shape::vector(3)));
  EXPECT_THAT([&] { View::join(std::array{part(0)}, Shape::vector(3)); }, fails_with("has 3 components, not 1"));
}

TEST_P(Language, WrappedMemoryIsSharedAndItsOwnerKept) {
  const Device device = exact_device();
  const Field<int> x = counting(Field<int>(device, {4}));
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watcher = owner;
  {
    const View odd =
        View::wrap(device, x.part(1, 1).view().data(), {Scalar::i32}, Extents{2}, Extents{8}, true, std::move(owner));
    wait_for_stream(device, nullptr);
    Kernel([](const Array<int>& a) { parallel_for(a, [&](const Int& i) { a[i] *= 10; }); })(odd);
    make_stream_wait(device, nullptr);
    EXPECT_FALSE(watcher.expired());
  }
  device.synchronise();
  EXPECT_TRUE(watcher.expired());
  EXPECT_THAT(x.to_vector(), ElementsAre(0, 10, 2, 30));
  EXPECT_THAT([&] { View::wrap(device, nullptr, {Scalar::i32}, Extents{2}, Extents{4}); }, fails_with("null address"));
}

TEST_P(Language, TheCpuTakesCopiesOfAGpusViews) {
  const Device device = exact_device();
  if (!GetParam().is_simulated && device.arch() != Arch::cuda) GTEST_SKIP() << "this is not a GPU";
  const Field<int> x = counting(Field<int>(device, {6}));
  const View from = x.view().slice(4, 2, 0, -2);
  const View to = x.view().slice(2, 2, 0, -2);
  Trace trace(Device(Arch::interpreter), "ripple");
  const Array<int> source(trace.array_parameter(from));
  const Array<int> target(trace.array_parameter(to));
  for_(source, [&](const Int& i) { target[i] = source[i] + 10; });
  launch_with_copies(trace.finish(), std::array{Argument{.view = &from}, Argument{.view = &to}});
  EXPECT_THAT(x.to_vector(), ElementsAre(24, 1, 14, 3, 4, 5));
}

TEST_P(Language, ASparseFieldOfAnotherDeviceIsRefusedAndNotCopied) {
  const auto [cells] = sparse<1, int>(exact_device(), {levels::pointer({4}), levels::dense({2})});
  const Device other(Arch::interpreter);
  Trace trace(other, "clear");
  const Array<int> target(trace.array_parameter(Field<int>(other, {8}).view()));
  for_(target, [&](const Int& i) { target[i] = 0; });
  const Program clear = trace.finish();
  const View view = cells.view();
  EXPECT_THAT([&] { launch_with_copies(clear, std::array{Argument{.view = &view}}); }, fails_with("different device"));
}

}  // namespace
}  // namespace raddle::test
