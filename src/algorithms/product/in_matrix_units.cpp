// On a GPU's matrix units. A subgroup holds its tile as strips of 16 rows. Only the hardware knows which lane has which
// sum, so each strip passes through shared memory on its way to the epilogue.
#include <array>

#include "algorithms/product/parts.h"
#include "algorithms/product/pipeline.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"
#include "raddle/lib/matrix_product.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;
using namespace lang::notation;
using lib::CooperativeMatrix;
using lib::int32;
using Role = CooperativeMatrix::Role;

void load(const CooperativeMatrix& matrix, Role role, const Stages& operand, const Expr& stage, const Expr& outer,
          int depth) {
  const lang::ArrayRef cells = operand.cells(stage);
  if (operand.runs_along_depth()) return matrix.load(cells, outer, int32(depth), role == Role::right);
  matrix.load(cells, int32(depth), outer, role == Role::left);
}

/// The operands of a subgroup's tile, at 16 depths.
struct Slice {
  Slice(const lib::ProductShape& strip, int strips) : right(strip, Role::right) {
    for (int i = 0; i < strips; ++i) lefts.emplace_back(strip, Role::left);
  }
  void add_to(std::span<const CooperativeMatrix> sums) const {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].add_product(lefts[i], right);
  }

  std::vector<CooperativeMatrix> lefts;
  CooperativeMatrix right;
};

}  // namespace

void multiply_in_matrix_units(const Product& product, const Tiling& tiling) {
  const auto [height, width] = tiling.registers;
  const int strips = height / strip_side;
  const int across = tiling.block.columns / width;
  const int subgroups = tiling.block.rows / height * across;
  const Pipeline pipeline(product, tiling, subgroups * lang::capabilities().subgroup_size);
  const lib::Group subgroup = lib::Group::subgroup();
  const Expr top = subgroup.index() / across * height;
  const Expr left = subgroup.index() % across * width;

  const lib::ProductShape strip{product.input, strip_side, width, strip_side};
  std::vector<CooperativeMatrix> sums;
  sums.reserve(strips);
  for (int i = 0; i < strips; ++i) sums.emplace_back(strip, Role::sum);
  // One slice is loaded while the one before is multiplied, from step to step too. The first is zero.
  const std::array slices{Slice(strip, strips), Slice(strip, strips)};
  pipeline.run([&](const Expr& stage, const Pipeline::Fetch& fetch) {
    const int parts = tiling.depth / strip_side;
    for (int part = 0; part < parts; ++part) {
      const Slice& next = slices[part % 2];
      for (int i = 0; i < strips; ++i) {
        load(next.lefts[i], Role::left, pipeline.left, stage, top + (i * strip_side), part * strip_side);
      }
      load(next.right, Role::right, pipeline.right, stage, left, part * strip_side);
      fetch(part, parts);
      slices[1 - (part % 2)].add_to(sums);
    }
  });
  slices[1].add_to(sums);

  const int run = run_bytes / byte_size(product.sum());
  const lang::ArrayRef spread =
      lang::shared_array({product.sum()}, std::array<std::int64_t, 3>{subgroups, strip_side, width + strip_padding})
          .select(subgroup.index());
  for (int i = 0; i < strips; ++i) {
    sums[i].store(spread, int32(0), int32(0));
    lib::repeat(int32(strip_side * width / run / subgroup.size()), [&](const Expr& turn) {
      const Expr number = turn * subgroup.size() + subgroup.lane();
      const Expr row = number / (width / run);
      const Expr column = number % (width / run) * run;
      std::vector<Expr> values(run);
      for (int k = 0; k < run; ++k) values[k] = lib::at(spread, {row, column + k}).load();
      store_run(product, tiling, pipeline.batch, pipeline.left.first() + top + (i * strip_side) + row,
                pipeline.right.first() + left + column, values);
    });
  }
  lang::end_loop();
}

}  // namespace raddle::algorithms
