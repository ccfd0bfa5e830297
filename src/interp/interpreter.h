// The reference meaning of the IR, before and after each pass: one op at a time, iterations in order.
#pragma once

#include <span>

#include "ir/function.h"
#include "passes/pipeline.h"

namespace raddle::interp {

/// Runs a whole kernel, whose frame memories it allocates. Addresses in the slots are the host's. A subscript outside
/// its memory's layout throws a located `Error`.
void run(const ir::Function& kernel, std::span<const Bits> slots);

/// Runs the CPU tasks in order, as one worker. `slots` are the kernel's own; this supplies the frame.
void run(const passes::Lowered& lowered, std::span<const Bits> slots);

}  // namespace raddle::interp
