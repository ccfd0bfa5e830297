// The passes that every target shares for loops that run in blocks of threads.
#pragma once

#include "ir/function.h"
#include "passes/target.h"

namespace raddle::passes {

/// Throws at a barrier or a `together` if the code shows that some of its threads reach it and others do not. Takes a
/// kernel whose locals are promoted.
void check_barriers(const ir::Function& kernel, int subgroup_size);

/// Gives each such loop the cooperative form, with whole subgroups in every block. Its positions become arithmetic on
/// the loop's indices, so the passes that follow can treat it much like any other.
ir::Function form_blocks(const ir::Function& kernel, const Target& target);

/// Every thread of a block must reach each barrier on Vulkan, and the CPU runs the control flow around one only once
/// for the block. So wherever threads may part on the way to a barrier, all are led there, and the absent ones are
/// masked off.
ir::Function converge_barriers(const ir::Function& task);

}  // namespace raddle::passes
