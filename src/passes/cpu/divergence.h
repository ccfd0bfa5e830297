#pragma once

#include "ir/function.h"
#include "passes/implications.h"

namespace raddle::passes {

/// Which values of a parallel loop's body may differ between the lanes that are on, and which inner loops those lanes
/// may leave at different times.
class Divergence {
 public:
  /// With no `lane_index` there is one lane, and nothing varies.
  Divergence(const ir::Function& function, ir::RegionId body, ir::Value lane_index);

  [[nodiscard]] bool varies(ir::Value value) const { return graph_.holds(value.index); }
  [[nodiscard]] bool diverges(const ir::Op& loop) const { return graph_.holds(node(loop)); }

 private:
  [[nodiscard]] std::uint32_t node(const ir::Op& loop) const { return function_.values.size() + loop.regions[0].index; }
  void visit(ir::RegionId region, const ir::Op* loop);
  void flow(std::span<const ir::Value> from, std::span<const ir::Value> to);

  const ir::Function& function_;
  Implications graph_;
};

}  // namespace raddle::passes
