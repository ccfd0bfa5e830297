// One pass of a radix sort: count each tile's digits, scan the counts, and move each tile's cells to their places.
#pragma once

#include <memory>
#include <span>

#include "algorithms/library_kernel.h"

namespace raddle::algorithms {

inline constexpr int digit_bits = 8;
inline constexpr int digit_count = 1 << digit_bits;

/// What the kernels of a pass are given.
struct PassArguments {
  lang::Expr length;
  lang::Expr shift;  ///< Of the digit.
  /// For each digit in turn, a cell for each tile.
  Cells counts;
  /// The keys come first.
  std::span<const Cells> from;
  std::span<const Cells> to;

  [[nodiscard]] lang::Expr digit_of(const lang::Expr& key) const;
};

class RadixPass {
 public:
  virtual ~RadixPass() = default;
  [[nodiscard]] virtual int tile_size() const = 0;
  virtual void count(const PassArguments& pass, const lang::Expr& tiles) const = 0;
  /// Once the counts have had an exclusive scan.
  virtual void move(const PassArguments& pass, const lang::Expr& tiles) const = 0;
};

/// A block for each tile, which it first sorts in shared memory, so that its writes coalesce.
std::unique_ptr<RadixPass> pass_by_blocks(const Capabilities& device, std::span<const View> arrays);
/// A thread for each tile. On the CPU plain counting beats ranking by ballots.
std::unique_ptr<RadixPass> pass_by_threads();

}  // namespace raddle::algorithms
