// On a GPU, without matrix units. Each thread sums outer products of its few rows and columns, which it reads from
// shared memory 16 bytes at a time.
#include <algorithm>

#include "algorithms/product/parts.h"
#include "algorithms/product/pipeline.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lang/simt.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;
using namespace lang::notation;
using lib::int32;

/// 32 threads make 4 rows of 8, which read the fewest different cells.
constexpr int patch_rows = 4;
constexpr int patch_columns = 8;

/// A thread's rows, or its columns. They lie among those of its peers, so that neighbours read different banks.
struct Share {
  const Stages& operand;
  int count;
  int peers;
  Expr place;  ///< Among the peers.
  int widest_run;

  /// How many are consecutive.
  [[nodiscard]] int run() const { return operand.runs_along_depth() ? 1 : std::min(widest_run, count); }
  [[nodiscard]] Expr outer(int i) const { return place * run() + ((i / run() * run() * peers) + (i % run())); }

  /// Each one's cells at `widest_run` depths from `first`, read in the order of memory.
  [[nodiscard]] std::vector<Expr> load(const Expr& stage, int first) const {
    const lang::ArrayRef cells = operand.cells(stage);
    std::vector<Expr> values(count * widest_run);
    for (int turn = 0; turn < std::ssize(values); ++turn) {
      if (operand.runs_along_depth()) {
        values[turn] = lib::at(cells, {outer(turn / widest_run), int32(first + (turn % widest_run))}).load();
      } else {
        const auto [k, i] = std::div(turn, count);
        values[(i * widest_run) + k] = lib::at(cells, {int32(first + k), outer(i)}).load();
      }
    }
    return values;
  }
};

}  // namespace

void multiply_in_threads(const Product& product, const Tiling& tiling) {
  const auto [height, width] = tiling.registers;
  const int down = tiling.block.rows / height;
  const int across = tiling.block.columns / width;
  const int run = run_bytes / byte_size(product.sum());
  const Pipeline pipeline(product, tiling, down * across);
  const Expr thread = lang::thread_index();
  const Expr patch = thread / (patch_rows * patch_columns);
  const int patches_across = across / patch_columns;
  const Share rows{pipeline.left, height, down,
                   patch / patches_across * patch_rows + thread / patch_columns % patch_rows, run};
  const Share columns{pipeline.right, width, across, patch % patches_across * patch_columns + thread % patch_columns,
                      run};

  std::vector<lang::Place> sums(height * width);
  for (lang::Place& sum : sums) sum = lang::declare(lang::integer(product.sum(), 0));
  pipeline.run([&](const Expr& stage, const Pipeline::Fetch& fetch) {
    fetch(0, 1);
    for (int first = 0; first < tiling.depth; first += run) {
      const std::vector<Expr> left = rows.load(stage, first);
      const std::vector<Expr> right = columns.load(stage, first);
      for (int k = 0; k < run; ++k) {
        for (int cell = 0; cell < height * width; ++cell) {
          sums[cell].store(sums[cell].load() + left[(cell / width * run) + k] * right[(cell % width * run) + k]);
        }
      }
    }
  });

  for (int i = 0; i < height; ++i) {
    for (int j = 0; j < width; j += columns.run()) {
      std::vector<Expr> values(columns.run());
      for (int k = 0; k < columns.run(); ++k) values[k] = sums[(i * width) + j + k].load();
      store_run(product, tiling, pipeline.batch, pipeline.left.first() + rows.outer(i),
                pipeline.right.first() + columns.outer(j), values);
    }
  }
  lang::end_loop();
}

}  // namespace raddle::algorithms
