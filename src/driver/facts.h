// What a kernel does with its arrays, and what a launch finds out about them.
#pragma once

#include <span>

#include "driver/program_state.h"

namespace raddle::driver {

/// Completes `arrays` from what the kernel does with them.
void find_uses(Program::State& program);

/// Finds the facts of `views[first]` and those after it. Views that may overlap, even through others, join a group.
void find_facts(std::span<const View::State* const> views, std::size_t first, std::span<Facts> facts);

/// A coarse bound on a small array's span, so that few sizes need code of their own; 0 for any other array.
std::int32_t size_class(const View::State& view);

/// Those of a large array whose last axes are short, as the coordinates of points or the channels of an image are.
ShortExtents short_extents(const View::State& view);

/// The program's kernel, or one with the same arrays, with these facts about them.
ir::Function specialise(const Program::State& program, std::span<const Facts> facts);
ir::Function with_facts(ir::Function kernel, const Program::State& program, std::span<const Facts> facts);

}  // namespace raddle::driver
