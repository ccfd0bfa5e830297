#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ir/builder.h"

namespace raddle::passes {

/// When each thread stores a vector or matrix, every store instruction of a subgroup writes a little of many lines,
/// and the cache passes each part on separately. So such stores go to shared memory instead, and when the iterations
/// end the block writes them out with neighbouring threads on neighbouring scalars.
class StoreStaging {
 public:
  /// Picks the stores, for a loop whose threads may each use `bytes_per_thread` of shared memory.
  StoreStaging(const ir::Function& source, const ir::Op& loop, std::int64_t bytes_per_thread, ir::Builder& out);

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] bool holds(const ir::Op& op) const { return run_of_.contains(&op); }

  void start(int block_size);
  /// Stands for one of the stores that it holds, given its new operands.
  void store(const ir::Op& op, ir::Value value, ir::Value offset);
  /// For every thread of the block, after the first `busy_threads` of them have run an iteration.
  void flush(ir::Value busy_threads);

 private:
  /// Stores to consecutive scalars, from one offset.
  struct Run {
    ir::MemoryId memory;
    ir::Value offset;
    std::int64_t first = 0;  ///< The least displacement.
    std::int64_t length = 0;
    bool follows_on = false;  ///< Each iteration's scalars come straight after those of the one before.
    ir::MemoryId values;
    ir::MemoryId offsets;
  };

  /// Where an entry of `run.values` belongs, less `run.first`.
  ir::Value destination(const Run& run, ir::Value entry);

  const ir::Function& source_;
  ir::Builder& out_;
  int block_size_ = 0;
  std::vector<Run> runs_;
  std::unordered_map<const ir::Op*, std::size_t> run_of_;
};

}  // namespace raddle::passes
