// Asking a GPU to keep part of an array in shared memory. `docs/staging.md` has the rules.
#pragma once

#include "raddle/lang/place.h"

namespace raddle {

/// For the parallel loop that is open in the kernel being traced, or else for the next.
void block_local(const lang::ArrayRef& array);

}  // namespace raddle
