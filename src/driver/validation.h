// Checks that a tape makes of its launches and of its result. Each throws if it fails.
#pragma once

#include <functional>

#include "driver/invocation.h"

namespace raddle::driver {

/// That no iteration reads, updates in another way, or sets to another value, a cell that another writes. It
/// rehearses the launch.
void check_for_races(const Invocation& invocation, Arena& arena);

/// That a second launch from the same memory would do the same, and that a tape could make one.
void check_repeatable(const Invocation& invocation);

/// That the view's gradient agrees with differences of the loss, along some fixed directions.
void check_gradient(const View& view, const std::function<double()>& loss);

}  // namespace raddle::driver
