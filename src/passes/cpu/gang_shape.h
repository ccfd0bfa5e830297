#pragma once

#include <string_view>

#include "ir/function.h"
#include "passes/target.h"

namespace raddle::passes {

/// A shorter axis would leave too many lanes idle.
inline constexpr std::int64_t min_useful_extent = 8;

/// How a parallel loop is laid across SIMD lanes.
struct GangShape {
  std::size_t lane_axis = 0;
  int width = 1;
  /// How many rows make a band, whose gangs run column by column.
  int band_height = 1;
  /// Whether to emit the body twice, so that full gangs need no mask. It doubles the time to compile.
  bool has_separate_tail = true;
  /// For the user, if the loop must keep to one lane.
  std::string_view obstacle;
};

/// Why the body of a loop must keep to one lane; empty if it need not.
std::string_view obstacle_to_lanes(const ir::Function& task, ir::RegionId body, ir::LoopHints hints = {});

std::size_t choose_lane_axis(const ir::Function& task, const ir::Op& loop);
GangShape choose_gang_shape(const ir::Function& task, const ir::Op& loop, const Target& target);

/// An atomic, or an accumulation whose address changes in the loop, so that no register can hold it.
bool is_update_in_memory(const ir::Function& task, const ir::Op& op);

}  // namespace raddle::passes
