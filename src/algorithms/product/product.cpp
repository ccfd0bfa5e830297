#include <utility>

#include "algorithms/product/parts.h"
#include "lang/notation.h"
#include "lib/statements.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;
using namespace lang::notation;
using lib::int32;

/// Each split becomes a batch of a shallower product.
void split_depth(const Product& whole, Tiling tiling) {
  const int splits = std::exchange(tiling.splits, 1);
  Product part = whole;
  part.batches *= splits;
  part.depth = tiles_in(whole.depth, std::int64_t{splits} * tiling.depth) * tiling.depth;
  for (Factor* factor : {&part.left, &part.right}) {
    factor->load = [&, original = *factor](const Expr& batch, const Expr& outer, const Expr& k) {
      const Expr depth = batch % splits * part.depth + k;
      return splits * part.depth == whole.depth ? original.load(batch / splits, outer, depth)
                                                : load_padded(original, batch / splits, outer, depth, whole.depth);
    };
    factor->is_shared = false;
  }
  const Workspace parts(whole, {part.batches, whole.rows, whole.columns});
  part.store = [&](const Expr& batch, const Expr& row, const Expr& column, const Expr& sum) {
    parts.at({batch, row, column}).store(sum);
  };
  trace_product(part, tiling);

  const std::vector<Expr> cell = begin_grid({whole.batches, whole.rows, whole.columns});
  const lang::Place total = lang::declare(lang::integer(whole.sum(), 0));
  lib::repeat(int32(splits), [&](const Expr& split) {
    total.store(total.load() + parts.at({cell[0] * splits + split, cell[1], cell[2]}).load());
  });
  whole.store(cell[0], cell[1], cell[2], total.load());
  lang::end_loop();
}

}  // namespace

Scalar ProductSize::sum() const {
  if (byte_size(input) >= 4) return input;
  return is_float(input) ? Scalar::f32 : Scalar::i32;
}

Workspace::Workspace(const Product& product, std::initializer_list<std::int64_t> extents) : extents_(extents) {
  for (const std::int64_t extent : extents) size_ *= extent;
  cells_ = product.allocate(product.sum(), size_);
}

lang::Place Workspace::at(const std::vector<Expr>& indices) const {
  Expr number = lang::integer(size_ > INT32_MAX ? Scalar::i64 : Scalar::i32, 0);
  for (std::size_t axis = 0; axis < indices.size(); ++axis) number = number * extents_[axis] + indices[axis];
  return lib::at(cells_, {number});
}

std::vector<Expr> begin_grid(std::initializer_list<std::int64_t> extents, const lang::LoopConfig& config) {
  std::vector<lang::Range> ranges;
  for (const std::int64_t extent : extents) ranges.push_back({int32(0), int32(extent)});
  return lang::begin_for(ranges, config);
}

Expr clamp_overhang(const Expr& index, std::int64_t extent, std::int64_t tile) {
  return extent % tile == 0 ? index : min(index, extent - 1);
}

Expr load_padded(const Factor& factor, const Expr& batch, const Expr& outer, const Expr& depth, std::int64_t extent) {
  return where(depth < extent, factor.load(batch, outer, min(depth, extent - 1)), 0);
}

void store_run(const Product& product, const Tiling& tiling, const Expr& batch, const Expr& row, const Expr& column,
               std::span<const Expr> sums) {
  if (product.columns % std::ssize(sums) != 0) {
    for (int k = 0; k < std::ssize(sums); ++k) store_run(product, tiling, batch, row, column + k, sums.subspan(k, 1));
    return;
  }
  const auto is_inside = [](const Expr& index, std::int64_t extent, int tile) {
    return extent % tile == 0 ? lang::boolean(true) : index < extent;
  };
  lib::when(is_inside(row, product.rows, tiling.block.rows), [&] {
    lib::when(is_inside(column, product.columns, tiling.block.columns), [&] {
      for (int k = 0; k < std::ssize(sums); ++k) product.store(batch, row, column + k, sums[k]);
    });
  });
}

void trace_product(const Product& product, const Tiling& tiling) {
  if (tiling.splits > 1) return split_depth(product, tiling);
  switch (tiling.unit) {
    case Tiling::Unit::gang:
      return multiply_in_gangs(product, tiling);
    case Tiling::Unit::thread:
      return multiply_in_threads(product, tiling);
    case Tiling::Unit::matrix_unit:
      return multiply_in_matrix_units(product, tiling);
  }
}

}  // namespace raddle::algorithms
