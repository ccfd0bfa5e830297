// A kernel that uses sparse or quantised fields keeps the IR from before those were lowered. That is what observers
// see, with the fields themselves among its arrays, and what autodiff transforms. Whatever program comes of it is
// lowered when it is first launched.
#pragma once

#include <utility>
#include <vector>

#include "autodiff/stand_ins.h"
#include "driver/derived.h"
#include "driver/invocation.h"

namespace raddle::driver {

struct Traced {
  ir::Function kernel;
  std::vector<std::pair<View, ir::MemoryId>> captures;
  bool reports = false;
};

/// `lowered` is the finished program of the same trace.
Program make_unlowered(const Program::State& lowered, Traced traced);
/// For a program that a tree is to hold.
void disown_trees(const Program& program);

autodiff::StandIns stand_ins_of(const Invocation& invocation);
/// The same work, on real arrays.
Invocation lowered(const Invocation& invocation);

/// Whether it deactivates cells that have gradients, and no tape is there to zero those at the right time.
bool drops_gradients(const Program::State& lowered);
/// The same launch, deactivating those gradients too.
Invocation dropping_gradients(Invocation invocation);

/// What the host means by a launch, which is how it reaches a sparse or quantised field.
enum class Errand : std::uint8_t { none, read, write_constants };
Errand errand_of(const Invocation& invocation, const GapFinder& gaps, Derivative kind);

}  // namespace raddle::driver
