// Where a GPU loop's `accumulate` ops go instead of device memory, on which atomics to one address run one at a time.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "ir/builder.h"
#include "passes/target.h"

namespace raddle::passes {

/// A fixed cell is summed in a register of each thread, then across the subgroup, then across the block. A small
/// target has a copy in each block's shared memory. Either way a block ends with one atomic for each cell it changed.
class Accumulators {
 public:
  /// `most_iterations` bounds the loop's count.
  Accumulators(const ir::Function& source, const ir::Op& loop, const Target& target, std::int64_t most_iterations,
               ir::Builder& out);

  [[nodiscard]] bool empty() const { return cells_.empty() && copies_.empty(); }
  [[nodiscard]] bool holds(const ir::Op& op) const {
    return cells_.contains(cell_key(op)) || copies_.contains({op.memory.index, op.combiner});
  }

  // Every thread of a block must reach these two, which go before and after the loop.
  void start(int block_size);
  void flush(const ir::ValueMap& map);

  /// Stands for one of the loop's `accumulate` ops, given its new operands.
  void add(const ir::Op& op, ir::Value value, ir::Value offset);

 private:
  using CellKey = std::tuple<std::uint32_t, Opcode, std::uint32_t, std::int64_t>;
  using CopyKey = std::pair<std::uint32_t, Opcode>;

  struct Cell {
    const ir::Op* op;
    ir::MemoryId total;     ///< This thread's.
    ir::MemoryId partials;  ///< One for each subgroup.
  };

  struct Copy {
    const ir::Op* op;
    std::int64_t size;
    ir::MemoryId shared;
  };

  [[nodiscard]] CellKey cell_key(const ir::Op& op) const {
    return {op.memory.index, op.combiner, source_.operand(op, 1).index, op.immediate};
  }
  ir::Value identity(Opcode combiner, Scalar scalar);
  ir::Value thread_index();
  /// What this lane of the first subgroup takes of the `count` partials.
  ir::Value share_of_partials(const Cell& cell, int count);
  ir::Value reduce_lanes(Opcode combiner, ir::Value value, int lanes);
  void for_each_entry(std::int64_t size, const std::function<void(ir::Value entry)>& body);
  void commit(const ir::Op& op, ir::Value total, ir::Value offset, std::int64_t displacement);

  const ir::Function& source_;
  ir::Builder& out_;
  int subgroup_size_;
  int block_size_ = 0;
  std::map<CellKey, Cell> cells_;
  std::map<CopyKey, Copy> copies_;
};

}  // namespace raddle::passes
