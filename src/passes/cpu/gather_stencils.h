#pragma once

#include <optional>

#include "ir/function.h"

namespace raddle::passes {

/// A loop that updates its neighbours, as the adjoint of any stencil does, would need an atomic for each lane. Instead
/// each cell gathers: it works out what its neighbours would have sent it, and makes one plain update. What else the
/// loop writes is left to a second loop. It gives nothing if there is no such loop.
std::optional<ir::Function> gather_stencils(const ir::Function& function);

}  // namespace raddle::passes
