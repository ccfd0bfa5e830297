// The steps that `autodiff.cpp` puts together. Each takes a function whose locals are promoted.
#pragma once

#include "autodiff/activity.h"
#include "ir/builder.h"

namespace raddle::autodiff {

/// Leaves fewer kinds of access to differentiate, and fewer values to note. A float atomic on a cell that no other
/// iteration touches becomes a load and a store, unless it is a plain `+=`; a value just stored or loaded is reused.
ir::Function simplify_accesses(const ir::Function& function, const Arrays& arrays);

/// The derivative of a shared minimum or maximum is that of its winner, which is known only when the loop has ended.
/// So such a loop becomes two: one finds the extremes, and in the other whoever has that value stores it again.
ir::Function split_extrema(const ir::Function& function, const Activity& activity);

ir::Function make_tangent(const ir::Function& function, const Activity& activity, std::vector<Twin>& twins);
/// It repeats the function's loads but not its stores, so each load must find afterwards what it found at the time.
ir::Function make_adjoint(const ir::Function& function, const Activity& activity, std::vector<Twin>& twins);

/// The same memory as an argument, in new slots.
ir::MemoryId add_argument(ir::Builder& out, ir::Memory memory);
/// For each memory that needs a twin, a new one for its derivatives.
std::vector<ir::MemoryId> add_twins(ir::Builder& out, const Activity& activity, std::vector<Twin>& twins);

}  // namespace raddle::autodiff
