// Which rank has which cells, and where each cell of a halo comes from. No data moves here.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <vector>

#include "distributed/ranks_state.h"
#include "raddle/distributed/domain.h"

namespace raddle::distributed {

using Indices = std::vector<std::int64_t>;

/// An item for each axis, from that many or from one. `what` names them in the error.
template <class T>
std::vector<T> for_each_axis(const std::vector<T>& items, std::size_t axes, std::string_view what) {
  if (items.size() == 1) return std::vector<T>(axes, items.front());
  if (items.size() == axes) return items;
  reject(fmt::format("{} needs one item, or one for each of the {} axes, not {}", what, axes, items.size()));
}

/// Part of a halo, and the cells of `owner` that fill it.
struct Piece {
  int owner = 0;
  Box from;
  Box to;
};

class Partition {
 public:
  Partition() = default;
  /// Throws unless every rank can have a cell.
  Partition(int ranks, const Indices& extents, const DomainOptions& options);

  [[nodiscard]] Box whole() const { return {Indices(extents.size()), extents}; }
  [[nodiscard]] Box owned_by(int rank) const;
  /// Every rank lists them in the same order. A halo may span many blocks, and go round a periodic axis many times.
  [[nodiscard]] std::vector<Piece> halo_of(int rank, const Indices& widths, Halo part) const;
  /// The rank's cells that are at least `widths` from any other rank's.
  [[nodiscard]] Box interior_of(int rank, const Indices& widths) const;

  Indices extents;
  std::vector<bool> periodic;
  std::vector<int> blocks;

 private:
  struct Run;
  /// The first index of a block. Blocks differ by at most one cell, and the longer come first.
  [[nodiscard]] std::int64_t start_of(std::size_t axis, std::int64_t block) const;
  [[nodiscard]] int block_at(std::size_t axis, std::int64_t index) const;
  [[nodiscard]] std::vector<Run> runs_along(std::size_t axis, std::int64_t begin, std::int64_t end) const;
};

/// Boxes that cover what `whole` has and `inner`, which lies in it, has not.
std::vector<Box> outside(const Box& inner, Box whole);

}  // namespace raddle::distributed
