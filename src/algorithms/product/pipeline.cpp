#include "algorithms/product/pipeline.h"

#include <array>

#include "algorithms/product/parts.h"
#include "lang/blocks.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/copies.h"

namespace raddle::algorithms {

using lang::Expr;
using namespace lang::notation;
using lib::int32;

namespace {

Expr begin_blocks(const Product& product, const Tiling& tiling, int threads) {
  const std::array grid{int32(product.batches), int32(tiles_in(product.rows, tiling.block.rows)),
                        int32(tiles_in(product.columns, tiling.block.columns))};
  return lang::begin_launch(grid, {&threads, 1}).block;
}

}  // namespace

Stages::Stages(const Product& product, const Tiling& tiling, bool is_left, Expr batch, const Expr& block)
    : factor_(is_left ? product.left : product.right),
      extent_(is_left ? product.rows : product.columns),
      depth_(product.depth),
      tile_(is_left ? tiling.block.rows : tiling.block.columns),
      step_depth_(tiling.depth),
      batch_(std::move(batch)),
      first_(block * tile_),
      run_(run_bytes / byte_size(staged_type(product, tiling))) {
  const auto [lines, length] = runs_along_depth() ? std::pair(tile_, step_depth_) : std::pair(step_depth_, tile_);
  ring_ = lang::shared_array({staged_type(product, tiling)},
                             std::array<std::int64_t, 3>{tiling.stages, lines, length + tiling.padding});
}

void Stages::fetch(const Expr& step, const Expr& stage, int part, int parts) const {
  const int runs_in_line = (runs_along_depth() ? step_depth_ : tile_) / run_;
  const int runs = tile_ * step_depth_ / run_;
  const int threads = lang::block_size();
  const auto turns = static_cast<int>(tiles_in(runs, threads));
  const Expr thread = lang::thread_index();
  const auto copy = [&](bool is_padded) {
    for (int turn = part * turns / parts; turn < (part + 1) * turns / parts; ++turn) {
      // Turns differ by a constant displacement, where the threads cover whole lines.
      const int skipped = turn * threads;
      const Expr number = thread + (skipped % runs_in_line);
      lib::when(thread < runs - skipped, [&] {
        copy_run(step, stage, number / runs_in_line + (skipped / runs_in_line), number % runs_in_line * run_,
                 is_padded);
      });
    }
  };
  if (depth_ % step_depth_ == 0) return copy(false);
  lib::when(step < depth_ / step_depth_, [&] { copy(false); }, [&] { copy(true); });
}

void Stages::copy_run(const Expr& step, const Expr& stage, const Expr& line, const Expr& position,
                      bool is_padded) const {
  const auto outer_of = [&](int k) {
    if (runs_along_depth()) return clamp_overhang(first_ + line, extent_, tile_);
    // Clamping a run as a whole keeps it one access.
    if (extent_ % run_ == 0) return clamp_overhang((first_ + position) / run_, extent_ / run_, tile_ / run_) * run_ + k;
    return clamp_overhang(first_ + position + k, extent_, tile_);
  };
  lang::copy_in_background([&] {
    std::vector<Expr> values;
    for (int k = 0; k < run_; ++k) {
      const Expr depth = step * step_depth_ + (runs_along_depth() ? position + k : line);
      const Expr value = is_padded ? load_padded(factor_, batch_, outer_of(k), depth, depth_)
                                   : factor_.load(batch_, outer_of(k), depth);
      values.push_back(lang::cast(value, ring_.element_type().scalar));
    }
    for (int k = 0; k < run_; ++k) lib::at(ring_, {stage, line, position + k}).store(values[k]);
  });
}

Pipeline::Pipeline(const Product& product, const Tiling& tiling, int threads)
    : stages_(tiling.stages),
      steps_(tiles_in(product.depth, tiling.depth)),
      block_(begin_blocks(product, tiling, threads)),
      batch(lang::component(block_, 0)),
      left(product, tiling, true, batch, lang::component(block_, 1)),
      right(product, tiling, false, batch, lang::component(block_, 2)) {}

void Pipeline::run(const std::function<void(const Expr&, const Fetch&)>& multiply) const {
  const auto fetch = [&](const Expr& step, int part, int parts) {
    // At the end it fetches the last step again, which costs less than a branch.
    for (const Stages* operand : {&left, &right}) operand->fetch(min(step, steps_ - 1), step % stages_, part, parts);
  };
  for (int step = 0; step < stages_ - 1; ++step) {
    fetch(int32(step), 0, 1);
    lib::commit_copies();
  }
  lib::repeat(int32(steps_), [&](const Expr& step) {
    lib::wait_for_copies(stages_ - 2);
    lang::block_barrier();
    multiply(step % stages_, [&](int part, int parts) { fetch(step + (stages_ - 1), part, parts); });
    lib::commit_copies();
  });
  lib::wait_for_copies();
}

}  // namespace raddle::algorithms
