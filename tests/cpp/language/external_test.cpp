#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* module_text = R"(
define <2 x i32> @both(ptr %cell, i32 %more) {
  %old = load i32, ptr %cell
  %new = add i32 %old, %more
  store i32 %new, ptr %cell
  %half = insertelement <2 x i32> poison, i32 %old, i32 0
  %pair = insertelement <2 x i32> %half, i32 %new, i32 1
  ret <2 x i32> %pair
})";

int add_into(int* cell, short more) { return *cell += more; }

TEST_P(Language, CallsAFunctionOfTheHost) {
  if (GetParam().arch == Arch::vulkan) GTEST_SKIP();
  const Device device = exact_device();
  const Field<int> cells(device, {4});
  const Foreign add(add_into);
  const Kernel run(device, [&] {
    parallel_for(cells, [&](const Int& i) {
      cells[i] = 10;
      const Int sum = add(address_of(cells[i]), -i);
      cells[i] *= sum;
    });
  });
  if (device.arch() == Arch::cpu) {
    run();
    EXPECT_THAT(cells.to_vector(), ElementsAre(100, 81, 64, 49));
  } else {
    EXPECT_THAT(
        [&] { run(); },
        ThrowsMessage<Error>(HasSubstr(device.arch() == Arch::cuda ? "a GPU cannot call" : "the interpreter cannot")));
  }
}

TEST_P(Language, CallsLlvmCodeAndIntrinsics) {
  if (GetParam().arch == Arch::interpreter || lacks(Feature::external_code)) GTEST_SKIP();
  const Device device = exact_device();
  const std::string path = testing::TempDir() + "raddle_" + std::to_string(getpid()) + ".ll";
  std::ofstream(path) << module_text;
  const auto both = Foreign<ivec2(int*, int)>::llvm_file(path, "both");
  std::filesystem::remove(path);
  const Field<ivec2> cells(device, {2});
  Kernel(device, [&] {
    parallel_for(cells, [&](const Int& i) {
      cells[i] = {3, i};
      const Value pair = both(address_of(cells[i].y()), 5);
      cells[i].x() = (100 * pair.x()) + pair.y() + cells[i].y();
    });
  })();
  EXPECT_THAT(cells.to_vector(), ElementsAre(ivec2{10, 5}, ivec2{112, 6}));

  const auto swap_bytes = Foreign<unsigned(unsigned)>::intrinsic("llvm.bswap").pure();
  EXPECT_EQ(evaluate([&](const Value<unsigned>& x) { return swap_bytes(x); }, 0x01020304U), 0x04030201U);
  EXPECT_THAT([&] { Foreign<void()>::llvm_file(path, "both"); }, ThrowsMessage<Error>(HasSubstr("cannot read")));
}

TEST_P(Language, GivesEachThreadAnIndexOfItsOwn) {
  const Device device = exact_device();
  constexpr int count = 700;
  const Field<int> scratch(device, {1024});
  const int mismatches = Kernel(device, [&] {
    Var<int> wrong;
    parallel_for(count, [&](const Int& i) {
      scratch[global_thread_index()] = i;
      wrong += cast<int>(atomic_load(scratch[global_thread_index()]) != i);
    });
    return wrong;
  })();
  EXPECT_EQ(mismatches, 0);
}

TEST_P(Language, ProfilesAndRemarksOnLoops) {
  const Device device = GetParam().open({.profile = true});
  const Field<float> cells(device, {100});
  const int line = __LINE__ + 1;
  const Kernel grow(device, [&] { parallel_for(cells, [&](const Int& i) { cells[i] += 1; }, {.name = "grow"}); });
  grow();
  grow();
  const std::string place = "external_test.cpp:" + std::to_string(line);
  EXPECT_EQ(Profiler(device).kernel(place).count, 2);
  EXPECT_EQ(Profiler(device).allocated_bytes(), 400);
  EXPECT_THAT([] { return Profiler(exact_device()).table(); }, ThrowsMessage<Error>(HasSubstr("does not time")));
  if (GetParam().arch == Arch::interpreter) return;
  EXPECT_THAT(Profiler(device).table(), HasSubstr("loop 'grow' at " + place));
  EXPECT_THAT(grow.remarks(), HasSubstr(place + ": parallel loop"));
}

}  // namespace
}  // namespace raddle::test
