// Reducing and scanning a sequence that a kernel computes, a tile for each block.
#pragma once

#include <functional>

#include "algorithms/library_kernel.h"
#include "algorithms/scratch.h"

namespace raddle::algorithms {

class Sweep {
 public:
  /// The number at an index.
  using Read = std::function<lang::Expr(const lang::Expr& index)>;
  /// Takes an index, its number and the combination of those before it.
  using Write = std::function<void(const lang::Expr& index, const lang::Expr& own, const lang::Expr& before)>;

  /// Longer tiles look back less often, but need more registers: they pay only if `Read` and `Write` are plain
  /// accesses.
  enum class Tiles : std::uint8_t { usual, longer };

  Sweep(const Device& device, const ValueType& element, Opcode combiner, Tiles tiles = Tiles::usual);

  /// Tells its kernels from those of other sweeps.
  [[nodiscard]] std::string name(std::string_view purpose) const;
  /// What `total` or `scan` needs as `work`, made ready for one launch on `count` numbers.
  View work_for_total(Scratch& scratch) const;
  View work_for_scan(Scratch& scratch, std::int64_t count) const;

  // In a kernel. `count` has the type of the indices.
  void total(const lang::Expr& count, const Cells& work, const Read& read, const lang::Place& result) const;
  void scan(const lang::Expr& count, const Cells& work, const Read& read, const Write& write) const;

 private:
  [[nodiscard]] int tile_size() const { return threads_ * rounds_ * run_; }
  [[nodiscard]] lang::Expr combine(const lang::Expr& a, const lang::Expr& b) const;
  [[nodiscard]] lang::Expr nothing() const;

  /// A parallel loop that gives each of a bounded number of blocks a span of tiles. Returns that number.
  lang::Expr for_each_span(const lang::Expr& count,
                           const std::function<void(const lang::Expr& block, const lang::Range& tiles)>& body) const;
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  lang::Expr total_spans(const lang::Expr& count, const Cells& totals, const Read& read) const;
  [[nodiscard]] lang::Expr total_of_first(const lang::Expr& spans, const Cells& totals) const;
  /// Calls `visit` with each of this thread's indices in the tile that is below `count`, and its place among them.
  void for_each_item(const lang::Expr& tile, const lang::Expr& count,
                     const std::function<void(int item, const lang::Expr& index)>& visit) const;
  /// `before_tile` takes the tile's total, and gives that of all earlier ones.
  void scan_tile(const lang::Expr& tile, const lang::Expr& count, const Read& read, const Write& write,
                 const std::function<lang::Expr(const lang::Expr& total)>& before_tile) const;

  ValueType element_;
  Opcode combiner_;
  int threads_;
  int run_;     ///< Consecutive numbers that a thread takes at once.
  int rounds_;  ///< Runs for each thread in a tile.
  int most_spans_;
  bool looks_back_;
};

}  // namespace raddle::algorithms
