// Choosing the hints of a kernel's parallel loops by trying them.
#pragma once

#include <cstdint>
#include <vector>

#include "driver/device_state.h"

namespace raddle::driver {

class Rehearsal;

/// Packed hints for each parallel loop, in order. Empty leaves a kernel as it is.
using Tuning = std::vector<std::int64_t>;

/// Not if it has no parallel loop, or calls code whose effects a rehearsal cannot contain.
bool can_tune(const ir::Function& kernel);
/// Leaves alone the hints that the user gave.
Tuning find_fastest(Device::State& device, const ir::Function& kernel, Rehearsal& rehearsal);

ir::Function tuned(ir::Function kernel, const Tuning& tuning);
/// What the tuning changed in each loop.
passes::Remarks explain(const ir::Function& kernel, const Tuning& tuning);

}  // namespace raddle::driver
