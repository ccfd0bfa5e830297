#include "distributed/partition.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

namespace raddle {

std::vector<std::int64_t> Box::extents() const {
  std::vector<std::int64_t> lengths(begin.size());
  std::ranges::transform(end, begin, lengths.begin(), std::minus());
  return lengths;
}

std::int64_t Box::cell_count() const {
  std::int64_t count = 1;
  for (const std::int64_t length : extents()) count *= length;
  return count;
}

namespace distributed {
namespace {

struct Split {
  std::vector<int> blocks;
  /// The area of the cuts, as a share of the cells.
  double cost = std::numeric_limits<double>::infinity();
};

/// The best way to go on from `so_far` with that many ranks left. A tie goes to cutting early axes, which keeps rows
/// long and halos contiguous.
Split best_split(const Split& so_far, int ranks, const Indices& extents, const std::vector<int>& wanted) {
  const std::size_t axis = so_far.blocks.size();
  if (axis == extents.size()) return ranks == 1 ? so_far : Split{};
  constexpr double clearly_less = 1 - 1e-9;
  Split best;
  for (int count = ranks; count >= 1; --count) {
    if (ranks % count != 0 || count > extents[axis] || (wanted[axis] != 0 && wanted[axis] != count)) continue;
    Split next = so_far;
    next.blocks.push_back(count);
    next.cost += (count - 1) / static_cast<double>(extents[axis]);
    next = best_split(next, ranks / count, extents, wanted);
    if (next.cost < best.cost * clearly_less) best = std::move(next);
  }
  return best;
}

}  // namespace

/// Consecutive indices along one axis that come from one block.
struct Partition::Run {
  int block;
  std::int64_t from;
  std::int64_t to;
  std::int64_t length;
};

Partition::Partition(int ranks, const Indices& extents, const DomainOptions& options)
    : extents(extents), periodic(for_each_axis(options.periodic, extents.size(), "`periodic`")) {
  if (extents.empty()) reject("a domain needs at least one axis");
  std::int64_t cells = 1;
  for (const std::int64_t extent : extents) {
    if (extent < 1 || extent > std::numeric_limits<int>::max() || __builtin_mul_overflow(cells, extent, &cells)) {
      reject(
          fmt::format("a domain cannot have the shape ({}): an axis has from 1 to 2^31 - 1 cells, and the whole has "
                      "fewer than 2^63",
                      fmt::join(extents, ", ")));
    }
  }
  const std::vector<int> wanted = for_each_axis(options.blocks, extents.size(), "`blocks`");
  blocks = best_split({.cost = 0}, ranks, extents, wanted).blocks;
  if (blocks.empty()) {
    reject(
        fmt::format("cannot split ({}) cells into ({}) blocks, with 0 for any number, so that each of {} ranks has "
                    "one that is not empty",
                    fmt::join(extents, ", "), fmt::join(wanted, ", "), ranks));
  }
}

std::int64_t Partition::start_of(std::size_t axis, std::int64_t block) const {
  return (block * (extents[axis] / blocks[axis])) + std::min(block, extents[axis] % blocks[axis]);
}

int Partition::block_at(std::size_t axis, std::int64_t index) const {
  const std::int64_t length = extents[axis] / blocks[axis];
  const std::int64_t longer = extents[axis] % blocks[axis];
  return static_cast<int>(index < start_of(axis, longer) ? index / (length + 1) : (index - longer) / length);
}

Box Partition::owned_by(int rank) const {
  Box box = whole();
  for (std::size_t axis = extents.size(); axis-- > 0; rank /= blocks[axis]) {
    box.begin[axis] = start_of(axis, rank % blocks[axis]);
    box.end[axis] = start_of(axis, (rank % blocks[axis]) + 1);
  }
  return box;
}

std::vector<Partition::Run> Partition::runs_along(std::size_t axis, std::int64_t begin, std::int64_t end) const {
  const std::int64_t extent = extents[axis];
  std::vector<Run> runs;
  for (std::int64_t to = begin; to < end; to += runs.back().length) {
    const std::int64_t from = periodic[axis] ? ((to % extent) + extent) % extent : to;
    const int block = block_at(axis, std::clamp<std::int64_t>(from, 0, extent - 1));
    const std::int64_t left = from < 0 ? -from : from >= extent ? end - to : start_of(axis, block + 1) - from;
    runs.push_back({block, from, to, std::min(left, end - to)});
  }
  return runs;
}

std::vector<Piece> Partition::halo_of(int rank, const Indices& widths, Halo part) const {
  const Box own = owned_by(rank);
  const auto is_own_so_far = [&](const Piece& piece) {
    return std::equal(piece.to.begin.begin(), piece.to.begin.end(), own.begin.begin());
  };
  std::vector<Piece> pieces(1);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const std::vector<Run> runs = runs_along(axis, own.begin[axis] - widths[axis], own.end[axis] + widths[axis]);
    std::vector<Piece> extended;
    for (const Piece& piece : pieces) {
      for (const Run& run : runs) {
        if (part == Halo::faces && run.to != own.begin[axis] && !is_own_so_far(piece)) continue;
        Piece& next = extended.emplace_back(piece);
        next.owner = (piece.owner * blocks[axis]) + run.block;
        next.from.begin.push_back(run.from);
        next.from.end.push_back(run.from + run.length);
        next.to.begin.push_back(run.to);
        next.to.end.push_back(run.to + run.length);
      }
    }
    pieces = std::move(extended);
  }
  std::erase_if(pieces, [&](const Piece& piece) { return piece.owner == rank && piece.from == piece.to; });
  return pieces;
}

Box Partition::interior_of(int rank, const Indices& widths) const {
  Box box = owned_by(rank);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (blocks[axis] == 1) continue;
    std::int64_t& begin = box.begin[axis];
    std::int64_t& end = box.end[axis];
    if (periodic[axis] || begin > 0) begin = std::min(begin + widths[axis], end);
    if (periodic[axis] || end < extents[axis]) end = std::max(end - widths[axis], begin);
  }
  return box;
}

std::vector<Box> outside(const Box& inner, Box whole) {
  if (inner.cell_count() == 0) return {whole};
  std::vector<Box> boxes;
  for (std::size_t axis = 0; axis < whole.begin.size(); ++axis) {
    if (whole.begin[axis] < inner.begin[axis]) boxes.emplace_back(whole).end[axis] = inner.begin[axis];
    if (inner.end[axis] < whole.end[axis]) boxes.emplace_back(whole).begin[axis] = inner.end[axis];
    whole.begin[axis] = inner.begin[axis];
    whole.end[axis] = inner.end[axis];
  }
  return boxes;
}

}  // namespace distributed
}  // namespace raddle
