// A gang whose lanes each walk a row of a table, as particles do their lists of neighbours, enters a new cache line in
// nearly every turn, in an order that the processor cannot foresee. So each turn prefetches part of the next gang's.
#pragma once

#include <vector>

#include "ir/builder.h"
#include "passes/affine.h"

namespace raddle::passes {

/// A gather in a loop, whose lanes all move the same short step in each turn.
struct RowWalk {
  const ir::Op* gather = nullptr;
  ir::Value counter;
  ir::Value first_count;
  std::int64_t step_bytes = 0;
  Affine rows;    ///< The part of the first turn's offsets that differs from lane to lane.
  Affine common;  ///< The rest.
};

std::vector<RowWalk> find_row_walks(const ir::Function& task, const ir::Op& loop);

/// Made before the loop, in the function that replaces the task.
class NextRows {
 public:
  NextRows(const ir::Function& task, RowWalk walk, ir::Builder& out, ir::ValueMap map);
  /// Emits a turn's share, in the loop's body.
  void prefetch() const;

 private:
  RowWalk walk_;
  ir::Builder& out_;
  ir::ValueMap map_;
  int width_;
  int scalar_bytes_;
  ir::Value pitch_;
  ir::Value start_;
  ir::Value is_table_;
};

}  // namespace raddle::passes
