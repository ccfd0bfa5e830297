// On the CPU. Most operands are first packed. A gang's lanes are the columns of a panel of the right one, and each lane
// has a sum for every row of a panel of the left, so a turn of the innermost loop loads a few vectors, broadcasts a few
// scalars and keeps nearly every register busy. A worker's panels of the right operand stay in its L2 cache.
#include <array>
#include <optional>

#include "algorithms/product/parts.h"
#include "core/cache_line.h"
#include "lang/notation.h"
#include "lib/statements.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;
using namespace lang::notation;
using lib::int32;

/// The part of `0..extent` that is in the tile with that number.
template <class Body>
void for_each_in_tile(const Expr& number, std::int64_t tile, std::int64_t extent, const Body& body) {
  const lang::Range range{number * tile, min(number * tile + tile, extent)};
  body(lang::begin_for({&range, 1}, {.serial = true}).front());
  lang::end_loop();
}

class InGangs {
 public:
  InGangs(const Product& product, const Tiling& tiling)
      : product_(product),
        tiling_(tiling),
        height_(tiling.registers.rows),
        lanes_(tiling.registers.columns),
        row_panels_(tiles_in(product.rows, height_)),
        column_panels_(tiles_in(product.columns, lanes_)),
        steps_(tiles_in(product.depth, tiling.depth)),
        left_(product.left.overlaps && product.left.runs_along_depth ? std::nullopt : std::optional(pack_left())),
        right_(product.right.overlaps && !product.right.runs_along_depth ? std::nullopt : std::optional(pack_right())) {
    if (steps_ > 1) partial_sums_ = Workspace(product, {product.batches, row_panels_, column_panels_, height_, lanes_});
  }

  void multiply() const {
    const int down = tiling_.block.rows / height_;
    const int across = tiling_.block.columns / lanes_;
    const std::vector<Expr> index = begin_grid(
        {product_.batches, tiles_in(column_panels_, across), tiles_in(row_panels_, down), lanes_}, {.lanes = lanes_});
    lib::repeat(int32(steps_), [&](const Expr& step) {
      for_each_in_tile(index[2], down, row_panels_, [&](const Expr& row_panel) {
        for_each_in_tile(index[1], across, column_panels_, [&](const Expr& column_panel) {
          multiply_panels(index[0], row_panel, column_panel, index[3], step);
        });
      });
    });
    lang::end_loop();
  }

 private:
  [[nodiscard]] std::int64_t batches_of(const Factor& factor) const { return factor.is_shared ? 1 : product_.batches; }
  static Expr batch_of(const Factor& factor, const Expr& batch) { return factor.is_shared ? int32(0) : batch; }

  /// Its rows are an odd number of cache lines apart, so that those of a panel do not evict each other.
  [[nodiscard]] Workspace pack_left() const {
    const int line = cache_line_bytes / byte_size(product_.sum());
    const std::int64_t batches = batches_of(product_.left);
    Workspace packed(product_, {batches, row_panels_ * height_, (tiles_in(product_.depth, line) | 1) * line});
    const std::vector<Expr> cell = begin_grid({batches, row_panels_ * height_, product_.depth});
    const Expr value = product_.left.load(cell[0], clamp_overhang(cell[1], product_.rows, height_), cell[2]);
    packed.at(cell).store(lang::cast(value, product_.sum()));
    lang::end_loop();
    return packed;
  }

  [[nodiscard]] Workspace pack_right() const {
    const std::int64_t batches = batches_of(product_.right);
    Workspace packed(product_, {batches, column_panels_, product_.depth, lanes_});
    // The loop follows the operand's order in memory.
    const bool by_rows = !product_.right.runs_along_depth;
    std::vector<Expr> cell = by_rows ? begin_grid({batches, product_.depth, column_panels_, lanes_})
                                     : begin_grid({batches, column_panels_, product_.depth, lanes_});
    if (by_rows) std::swap(cell[1], cell[2]);
    const Expr column = clamp_overhang(cell[1] * lanes_ + cell[3], product_.columns, lanes_);
    packed.at(cell).store(lang::cast(product_.right.load(cell[0], column, cell[2]), product_.sum()));
    lang::end_loop();
    return packed;
  }

  [[nodiscard]] Expr load_left(const Expr& batch, const Expr& row, const Expr& k) const {
    if (left_) return left_->at({batch_of(product_.left, batch), row, k}).load();
    return lang::cast(product_.left.load(batch, clamp_overhang(row, product_.rows, height_), k), product_.sum());
  }

  [[nodiscard]] Expr load_right(const Expr& batch, const Expr& panel, const Expr& lane, const Expr& k) const {
    if (right_) return right_->at({batch_of(product_.right, batch), panel, k, lane}).load();
    const Expr column = clamp_overhang(panel * lanes_ + lane, product_.columns, lanes_);
    return lang::cast(product_.right.load(batch, column, k), product_.sum());
  }

  void multiply_panels(const Expr& batch, const Expr& row_panel, const Expr& column_panel, const Expr& lane,
                       const Expr& step) const {
    std::vector<lang::Place> sums(height_);
    for (lang::Place& sum : sums) sum = lang::declare(lang::integer(product_.sum(), 0));
    for_each_in_tile(step, tiling_.depth, product_.depth, [&](const Expr& k) {
      const Expr right = load_right(batch, column_panel, lane, k);
      for (int i = 0; i < height_; ++i) {
        sums[i].store(sums[i].load() + load_left(batch, row_panel * height_ + i, k) * right);
      }
    });

    const auto finish = [&] {
      for (int i = 0; i < height_; ++i) {
        store_run(product_, tiling_, batch, row_panel * height_ + i, column_panel * lanes_ + lane,
                  std::array{sums[i].load()});
      }
    };
    if (steps_ == 1) return finish();
    const auto partial = [&](int i) { return partial_sums_.at({batch, row_panel, column_panel, int32(i), lane}); };
    lib::when(step > 0, [&] {
      for (int i = 0; i < height_; ++i) sums[i].store(sums[i].load() + partial(i).load());
    });
    lib::when(equal(step, steps_ - 1), finish, [&] {
      for (int i = 0; i < height_; ++i) partial(i).store(sums[i].load());
    });
  }

  const Product& product_;
  const Tiling& tiling_;
  int height_;
  int lanes_;
  std::int64_t row_panels_;
  std::int64_t column_panels_;
  std::int64_t steps_;
  /// Packed, unless they are read in place.
  std::optional<Workspace> left_;
  std::optional<Workspace> right_;
  Workspace partial_sums_;
};

}  // namespace

void multiply_in_gangs(const Product& product, const Tiling& tiling) { InGangs(product, tiling).multiply(); }

}  // namespace raddle::algorithms
