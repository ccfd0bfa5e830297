// A gang takes as long as its slowest lane. Where iterations go round a heavy loop different numbers of times, as paths
// of light do, most lanes would stand idle. Instead, a lane that finishes takes another iteration.
#pragma once

#include <optional>

#include "ir/function.h"

namespace raddle::passes {

/// The task with each iteration of its parallel loop made a lane that works through many of the old ones, or nothing if
/// that would not pay. The new loop's last axis has `width` indices, which must run as one gang.
std::optional<ir::Function> refill_lanes(const ir::Function& task, const ir::Op& loop, int width, int workers);

}  // namespace raddle::passes
