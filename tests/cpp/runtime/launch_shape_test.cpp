#include "runtime/launch_shape.h"

#include <gtest/gtest.h>

#include <array>
#include <limits>

namespace raddle::runtime {
namespace {

using enum Formula::Code;

TEST(Formula, ReadsTheLowBytesOfASlot) {
  const Formula formula{{{slot_i32, 0}, {slot_i64, 1}, {sub}, {constant, 3}, {mul}, {constant, 0}, {min}}};
  EXPECT_EQ(formula.evaluate(std::array<Bits, 2>{0x12345678fffffffe, 5}), -21);
}

TEST(Formula, SaturatesInsteadOfWrapping) {
  const Formula formula{{{slot_i64, 0}, {slot_i64, 0}, {mul}, {constant, 1}, {add}}};
  EXPECT_EQ(formula.evaluate(std::array<Bits, 1>{Bits{1} << 40}), std::numeric_limits<std::int64_t>::max());
}

TEST(LaunchShape, SizesTheGrid) {
  constexpr int resident_blocks = 100;
  LaunchShape shape{.parallel = true, .block_size = 128};
  const auto blocks = [&](std::int64_t count) {
    return shape.block_count(std::array{static_cast<Bits>(count)}, resident_blocks);
  };
  EXPECT_EQ(blocks(1), resident_blocks);

  shape.iterations = {{{slot_i64, 0}}};
  EXPECT_EQ(blocks(-5), 1);
  EXPECT_EQ(blocks(129), 2);
  EXPECT_EQ(blocks(128 * 1000), 1000);
  EXPECT_EQ(blocks(std::int64_t{1} << 50), LaunchShape::max_grid_threads / 128);

  shape.iterations_per_thread = 4;
  EXPECT_EQ(blocks(128 * 50), 50);
  EXPECT_EQ(blocks(128 * 200), resident_blocks);
  EXPECT_EQ(blocks(128 * 1000), 250);

  shape.resident = true;
  EXPECT_EQ(blocks(128 * 1000), resident_blocks);
  shape.parallel = false;
  EXPECT_EQ(blocks(128 * 1000), 1);
}

}  // namespace
}  // namespace raddle::runtime
