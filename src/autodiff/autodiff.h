// Derivatives of kernels, as kernels. Each takes its source's arguments in the same slots, and then more arrays.
// Passes renumber memories, so an array is named by its slot.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "autodiff/stand_ins.h"
#include "ir/function.h"

namespace raddle::autodiff {

using Slot = std::uint32_t;
using Slots = std::set<Slot>;

/// What is known of a kernel's arrays, besides the facts that it holds.
struct Arrays {
  /// Those that have a place for derivatives. A level's activity has one if any field of its tree does.
  Slots differentiable;
  StandIns stand_ins;
};

/// An array for the derivatives of another, with the same subscripts.
struct Twin {
  Slot slot = 0;
  Slot original = 0;
};

/// An access to an array of floats that has no place for derivatives: a read that one would come from, or any write.
struct Gap {
  Slot slot = 0;
  bool writes = false;
  ir::LocationId location;
  /// The arrays that what is written depends on, even by way of other gaps.
  std::vector<Slot> sources;
};

struct Derived {
  /// Absent if the kernel writes no array that has a derivative.
  std::optional<ir::Function> function;
  std::vector<Twin> twins;
  std::vector<Gap> gaps;
};

/// What the adjoint needs of a launch, and could not find in the kernel's arrays afterwards.
struct Notes {
  /// Does what the kernel does, and fills the arrays below.
  ir::Function recorder;
  /// The same, for memory that the kernel may already have run on. It writes only the arrays whose past it reads.
  ir::Function rehearser;
  /// Variables that parallel loops share. Their layouts are static.
  std::vector<Slot> variables;
  /// Values that were read and then overwritten. A log's axes are the number of the read and the parallel loop's. A
  /// loop over active cells has one axis, on which its iterations lie in any order.
  std::vector<Slot> logs;
  /// Takes, as i32s, the extents that each log in turn should have had. What does not fit is dropped.
  Slot demand = 0;
};

struct Reversed {
  /// Runs on memory as the kernel left it, and writes only gradients.
  Derived adjoint;
  std::optional<Notes> notes;
};

// The kernel must hold the facts of its launch. These throw, with the user's line, rather than give a wrong answer.

/// Forward mode: does what the kernel does, and updates the duals of the differentiable arrays to match.
Derived differentiate_forwards(const ir::Function& kernel, const Arrays& arrays, bool is_adjoint);
Reversed differentiate_backwards(const ir::Function& kernel, const Arrays& arrays);

/// Does what the kernel does, and repeats its deactivations in the twins of the differentiable levels.
ir::Function deactivate_twins(const ir::Function& kernel, const Arrays& arrays, std::vector<Twin>& twins);

}  // namespace raddle::autodiff
