#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "ir/builder.h"
#include "raddle/core/capabilities.h"

namespace raddle::passes {

/// A GPU applies atomics a sector of memory at a time. When each thread adds a vector to a cell of its own choosing,
/// every instruction touches one scalar in each of 32 sectors. So the subgroup swaps such updates through shared
/// memory, until neighbouring lanes hold neighbouring scalars, and an instruction touches only a few sectors.
class AtomicStaging {
 public:
  /// Picks among the loop's `accumulate` ops for which `is_in_device_memory` holds.
  AtomicStaging(const ir::Function& source, const ir::Op& loop, std::int64_t bytes_per_thread, int subgroup_size,
                const std::function<bool(const ir::Op&)>& is_in_device_memory, ir::Builder& out);

  /// The lanes that swap are named by 32 bits, and must stay together from one wait to the next. On Vulkan they may
  /// not, if a polyfill between them branches.
  static bool suits(const ir::Function& source, const ir::Op& loop, const Capabilities& device);

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] bool holds(const ir::Op& op) const { return run_of_.contains(&op); }

  void start(int block_size);
  /// Stands for one of the ops that it holds, given its new operands.
  void add(const ir::Op& op, ir::Value value, ir::Value offset);

 private:
  /// Updates of consecutive scalars from one offset, with no control flow between them.
  struct Run {
    const ir::Op* first = nullptr;
    std::size_t stretch = 0;
    ir::Values values;
    std::size_t arrived = 0;
  };
  /// A row of `pitch` scalars for each thread.
  struct Table {
    std::int64_t pitch = 0;
    ir::MemoryId memory;
  };
  /// What a lane takes in one turn.
  struct Share {
    ir::Value owner;  ///< A thread of the block.
    ir::Value component;
    ir::Value offset;
  };

  void find_runs(ir::RegionId region, const std::function<bool(const ir::Op&)>& is_wanted);
  void add_run(std::span<const ir::Op* const> ops);
  void apply(const Run& run, ir::Value offset);
  const std::vector<Share>& shares(ir::Value offset, std::size_t length);
  void wait();

  const ir::Function& source_;
  ir::Builder& out_;
  std::int64_t bytes_left_;
  int subgroup_size_;
  std::size_t stretch_count_ = 0;
  std::vector<Run> runs_;
  std::unordered_map<const ir::Op*, std::size_t> run_of_;
  std::map<Scalar, Table> values_;
  std::map<Scalar, Table> offsets_;

  // Of the stretch of straight code being emitted.
  std::size_t stretch_ = 0;
  ir::Value lanes_;
  std::map<std::pair<std::uint32_t, std::size_t>, std::vector<Share>> shares_;
};

}  // namespace raddle::passes
