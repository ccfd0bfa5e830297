#pragma once

#include <optional>
#include <vector>

#include "passes/cpu/lanes.h"
#include "passes/divergence.h"

namespace raddle::passes {

/// The lane that each lane takes from in a `subgroup_shuffle`, if that is known and is the same in every gang.
std::optional<std::vector<int>> shuffle_pattern(const ir::Function& function, const GangBody& body, const ir::Op& op,
                                                int width);

/// For each lane, `value` of the lane that `from` names. Either may be a scalar.
ir::Value shuffle_lanes(ir::Builder& out, Gang& gang, ir::Value value, ir::Value from);

}  // namespace raddle::passes
