#pragma once

#include "driver/invocation.h"

namespace raddle::driver {

/// `to.assign(from)` as a kernel, which autodiff can see through. The views must not overlap.
Invocation copy_invocation(const View& to, const View& from);

}  // namespace raddle::driver
