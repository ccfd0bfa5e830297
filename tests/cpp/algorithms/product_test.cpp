#include "algorithms/product/product.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>

#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/driver/program.h"
#include "support/back_ends.h"

namespace raddle::test {
namespace {

using algorithms::Factor;
using algorithms::ProductSize;
using algorithms::Tiling;
using algorithms::tilings_for;
using lang::Expr;
using namespace lang::notation;

/// Small integers, so that every type holds each sum exactly.
template <class Index>
Index pattern(const Index& batch, const Index& outer, const Index& depth, int seed) {
  return (batch * 3 + outer * seed + depth * (outer % 5 + 2)) % 7 - 3;
}

class Products : public BackEndTest {
 protected:
  /// Adds 1 to each sum, in the epilogue.
  static void check(const Device& device, const ProductSize& size, const Tiling& tiling, std::array<bool, 2> along) {
    const View result = View::allocate(device, {Scalar::i32}, std::array{size.batches, size.rows, size.columns});
    Trace trace(device, "product");
    const auto array = [&](Scalar scalar, std::span<const std::int64_t> extents) {
      return trace.capture(View::allocate(device, {scalar}, extents));
    };
    const auto allocate = [&](Scalar scalar, std::int64_t cells) { return array(scalar, {&cells, 1}); };
    const auto factor = [&](std::int64_t extent, int seed, bool along_depth) {
      const lang::ArrayRef cells = array(
          size.input, std::array{size.batches, along_depth ? extent : size.depth, along_depth ? size.depth : extent});
      const auto cell = [=](const Expr& batch, const Expr& outer, const Expr& depth) {
        return lib::at(cells, {batch, along_depth ? outer : depth, along_depth ? depth : outer});
      };
      const std::vector<Expr> index =
          lang::begin_for(std::array<lang::Range, 3>{{{lib::int32(0), lib::int32(size.batches)},
                                                      {lib::int32(0), lib::int32(extent)},
                                                      {lib::int32(0), lib::int32(size.depth)}}});
      cell(index[0], index[1], index[2]).store(lang::cast(pattern(index[0], index[1], index[2], seed), size.input));
      lang::end_loop();
      return Factor{
          [=](const Expr& batch, const Expr& outer, const Expr& depth) { return cell(batch, outer, depth).load(); },
          along_depth};
    };
    const lang::ArrayRef out = trace.capture(result);
    const auto store = [&](const Expr& batch, const Expr& row, const Expr& column, const Expr& sum) {
      lib::at(out, {batch, row, column}).atomic(Opcode::add, lang::cast(sum, Scalar::i32) + 1);
    };
    trace_product({size, factor(size.rows, 1, along[0]), factor(size.columns, 4, along[1]), store, allocate}, tiling);
    trace.finish().launch({});

    std::vector<int> found(result.cell_count());
    result.copy_to(found.data());
    int wrong = 0;
    for (int cell = 0; cell < std::ssize(found); ++cell) {
      const auto [line, column] = std::div(cell, static_cast<int>(size.columns));
      const auto [batch, row] = std::div(line, static_cast<int>(size.rows));
      int wanted = 1;
      for (int k = 0; k < size.depth; ++k) wanted += pattern(batch, row, k, 1) * pattern(batch, column, k, 4);
      wrong += found[cell] != wanted;
    }
    EXPECT_EQ(wrong, 0) << fmt::format("{} products of {} by {} by {} in {}, in tiles of {} by {}", size.batches,
                                       size.rows, size.depth, size.columns, name(size.input), tiling.block.rows,
                                       tiling.block.columns);
  }
};

TEST_P(Products, OverhangingTilesInEveryLayout) {
  const Device device = fast_device();
  for (const auto& [size, along] :
       std::vector<std::pair<ProductSize, std::array<bool, 2>>>{{{Scalar::f32, 2, 13, 70, 19}, {true, false}},
                                                                {{Scalar::f16, 1, 40, 33, 72}, {false, true}},
                                                                {{Scalar::f16, 2, 5, 48, 64}, {true, false}},
                                                                {{Scalar::f64, 1, 36, 3, 33}, {false, false}},
                                                                {{Scalar::i8, 3, 1, 17, 5}, {true, true}}}) {
    if (size.input == Scalar::f64 && lacks(Feature::float64)) continue;
    check(device, size, tilings_for(device, size).front(), along);
  }
}

TEST_P(Products, DeepOnesAreSplitOrTakeSeveralSteps) {
  const Device device = fast_device();
  const ProductSize size{Scalar::f32, 1, 4, 9, 301};
  Tiling tiling = tilings_for(device, size).front();
  tiling.depth = std::min(tiling.depth, 64);
  for (const int splits : {1, 3}) {
    tiling.splits = splits;
    check(device, size, tiling, {true, false});
  }
}

TEST_P(Products, EveryTilingOfALargeOne) {
  const BackEnd& back_end = GetParam();
  if (back_end.arch == Arch::interpreter || back_end.is_simulated || !back_end.without.empty())
    GTEST_SKIP() << "too slow";
  const Device device = fast_device();
  for (const Scalar input : {Scalar::f32, Scalar::f16}) {
    for (int turn = 0; const Tiling& tiling : tilings_for(device, {input, 1, 4096, 4096, 4096})) {
      const ProductSize size{input, 1, tiling.block.rows + 8, tiling.block.columns, std::min(3 * tiling.depth / 2, 96)};
      check(device, size, tiling, {turn % 2 == 0, turn / 2 % 2 != 0});
      ++turn;
    }
  }
}

RADDLE_TEST_ON(Products, all_back_ends());

}  // namespace
}  // namespace raddle::test
