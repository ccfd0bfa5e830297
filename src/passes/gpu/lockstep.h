// One GPU thread running several iterations at once, which the language allows.
#pragma once

#include <vector>

#include "ir/rewriter.h"

namespace raddle::passes {

inline constexpr int max_lockstep = 4;

/// A thread with one short iteration has too few loads in flight to fill the memory bus. This many have enough.
int width_to_fill_the_bus(const ir::Function& task, const ir::Op& loop);

/// Starting a thread takes about as long as a brief iteration. Where they are all alike, it runs this many in turn.
int iterations_to_repay_a_start(const ir::Function& task, const ir::Op& loop);

/// An inner loop that loads the same values whatever the index on this axis, as when each body meets every other, is
/// limited by its loads. This many iterations should share them; 1 if there is no such loop.
int width_to_share_loads(const ir::Function& task, const ir::Op& loop, std::size_t axis);

class LockstepRewriter : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 protected:
  /// Emits each op of the loop's body for every one of the iterations before going on to the next op. Inner loops
  /// that make the same turns in all of them become one.
  void run_together(const ir::Op& loop, const std::vector<ir::Values>& indices);

 private:
  /// One iteration's new value for each old one that may differ between them.
  using Version = ir::Values;

  void run_region(ir::RegionId region, std::span<Version> versions);
  bool try_to_merge(const ir::Op& loop, std::span<Version> versions);
  void run_op(const ir::Op& op, Version& version);
  ir::Values map_in(const Version& version, std::span<const ir::Value> old);
};

}  // namespace raddle::passes
