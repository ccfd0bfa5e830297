#pragma once

#include "ir/function.h"
#include "raddle/core/capabilities.h"

namespace raddle::passes {

/// The most bytes that a GPU thread moves at once.
inline constexpr int widest_access = 16;

/// A power of two, up to `widest_access`, that divides the address `skipped` scalars past where the op goes.
int known_alignment(const ir::Function& function, const ir::Op& op, std::int64_t skipped = 0);

/// Loads or stores of neighbouring scalars become one aligned access to them all. A Vulkan driver
/// may not see for itself that they can.
ir::Function merge_accesses(const ir::Function& task, const Capabilities& device);

}  // namespace raddle::passes
