#pragma once

#include <functional>

#include "ir/function.h"
#include "passes/implications.h"

namespace raddle::passes {

/// The body of a loop whose iterations are to run on lanes.
struct GangBody {
  ir::RegionId region;
  std::size_t lane_axis = 0;  ///< Which of the region's arguments counts up along the lanes.
};

/// Which values of such bodies may differ between the lanes that are on, and which inner loops those lanes
/// may leave at different times.
class Divergence {
 public:
  /// Picks more ops whose results are to count as differing.
  using Sources = std::function<bool(const ir::Op&)>;

  Divergence(const ir::Function& function, std::span<const GangBody> bodies, Sources also_varies = {});
  /// With no lanes in mind: what depends on the sources, on an atomic, on a call or on a local array.
  Divergence(const ir::Function& function, ir::RegionId region, Sources sources);

  [[nodiscard]] bool varies(ir::Value value) const { return graph_.holds(value.index); }
  [[nodiscard]] bool diverges(const ir::Op& loop) const { return graph_.holds(node(loop)); }

 private:
  [[nodiscard]] std::uint32_t node(const ir::Op& loop) const { return function_.values.size() + loop.regions[0].index; }
  void visit(ir::RegionId region, const ir::Op* loop);
  void flow(std::span<const ir::Value> from, std::span<const ir::Value> to);

  const ir::Function& function_;
  Sources also_varies_;
  Implications graph_;
};

}  // namespace raddle::passes
