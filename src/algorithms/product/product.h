// Tiled matrix products, traced into the caller's kernel. The operands and the result are functions, so any view can be
// multiplied and any element-wise epilogue is fused.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "raddle/driver/device.h"
#include "raddle/lang/place.h"

namespace raddle::algorithms {

/// All that the choice of a tiling depends on. Each extent is from 1 to 2^30.
struct ProductSize {
  Scalar input = Scalar::f32;
  std::int64_t batches = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;

  /// The input's type, widened to at least 32 bits.
  [[nodiscard]] Scalar sum() const;
};

/// An operand. Its outer index is the row of the left one, and the column of the right.
struct Factor {
  /// Asked only for cells in range.
  std::function<lang::Expr(const lang::Expr& batch, const lang::Expr& outer, const lang::Expr& depth)> load;
  /// Whether neighbours in memory differ in depth. Only speed depends on it.
  bool runs_along_depth = true;
  /// Whether it is the same in every batch.
  bool is_shared = false;
  /// Whether its lines are stretches of memory that overlap, as a convolution's windows are. Packing would inflate it.
  bool overlaps = false;
};

struct Product : ProductSize {
  using Store = std::function<void(const lang::Expr& batch, const lang::Expr& row, const lang::Expr& column,
                                   const lang::Expr& sum)>;
  /// Gives an array of the kernel's, with one axis, which may hold anything.
  using Allocate = std::function<lang::ArrayRef(Scalar, std::int64_t size)>;

  Factor left;
  Factor right;
  Store store;
  Allocate allocate;
};

struct Tiling {
  enum class Unit : std::uint8_t { gang, thread, matrix_unit };
  struct Tile {
    int rows = 0;
    int columns = 0;
  };

  /// What holds a `registers` tile of sums.
  Unit unit = Unit::gang;
  /// What a GPU's block or a CPU's worker makes at a time, and how much of the depth it takes at a step.
  Tile block;
  int depth = 0;
  Tile registers;
  /// On a GPU, how many steps' operands are in shared memory or on their way there, and the cells that pad each line.
  int stages = 0;
  int padding = 0;
  /// A deep product with few cells is cut into this many along its depth, and they are summed afterwards.
  int splits = 1;
};

/// Those worth trying on the device, with the likeliest first.
std::vector<Tiling> tilings_for(const Device& device, const ProductSize& size);

/// The fastest of those, by trials whose outcome is kept in the disk cache. Without `DeviceOptions::autotune`, only a
/// large product on a GPU has trials, and any other gets the likeliest.
Tiling best_tiling(const Device& device, const Product& product);

/// Traces parallel loops, so the caller must be in no loop or branch.
void trace_product(const Product& product, const Tiling& tiling);

}  // namespace raddle::algorithms
