// What the tiled products share.
#pragma once

#include <initializer_list>

#include "algorithms/product/product.h"
#include "raddle/lang/control.h"

namespace raddle::algorithms {

/// The rows and depth of what matrix units multiply at once, and the cells that pad a row of sums in shared memory.
inline constexpr int strip_side = 16;
inline constexpr int strip_padding = 8;

constexpr std::int64_t tiles_in(std::int64_t extent, std::int64_t tile) { return (extent + tile - 1) / tile; }

/// A row-major array of sums, which lasts for a launch.
class Workspace {
 public:
  Workspace() = default;
  Workspace(const Product& product, std::initializer_list<std::int64_t> extents);

  [[nodiscard]] lang::Place at(const std::vector<lang::Expr>& indices) const;

 private:
  std::vector<std::int64_t> extents_;
  std::int64_t size_ = 1;
  lang::ArrayRef cells_;
};

/// A parallel loop from 0 along each axis, which `lang::end_loop` ends.
std::vector<lang::Expr> begin_grid(std::initializer_list<std::int64_t> extents, const lang::LoopConfig& config = {});

/// Tiles overhang the operands. Past the last outer index they repeat it, and those sums are never stored.
lang::Expr clamp_overhang(const lang::Expr& index, std::int64_t extent, std::int64_t tile);
/// Zero past the depth.
lang::Expr load_padded(const Factor& factor, const lang::Expr& batch, const lang::Expr& outer, const lang::Expr& depth,
                       std::int64_t extent);
/// Stores those that are in range of some sums along a row. The column is a multiple of their number.
void store_run(const Product& product, const Tiling& tiling, const lang::Expr& batch, const lang::Expr& row,
               const lang::Expr& column, std::span<const lang::Expr> sums);

void multiply_in_gangs(const Product& product, const Tiling& tiling);
void multiply_in_threads(const Product& product, const Tiling& tiling);
void multiply_in_matrix_units(const Product& product, const Tiling& tiling);

}  // namespace raddle::algorithms
