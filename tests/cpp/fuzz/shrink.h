// Cuts a random kernel down to the part that shows a fault.
#pragma once

#include <functional>
#include <map>

#include "ir/function.h"

namespace raddle::fuzz {

/// By the number of an op in the traced kernel: the op is left out, and its results are this number.
using Cuts = std::map<std::uint32_t, int>;

ir::Function with_cuts(const ir::Function& traced, const Cuts& cuts);

/// As many cuts as leave the fault showing. They spare whatever keeps subscripts in range and loops finite.
Cuts shrink(const ir::Function& traced, const std::function<bool(const Cuts&)>& shows_fault);

}  // namespace raddle::fuzz
