#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/function.h"

namespace raddle::lang {

/// A break, continue or leave, which sets `flag` and skips to the end of a frame (or of a turn of it).
struct Jump {
  int target = 0;
  ir::MemoryId flag;
  bool ends_turn_only = false;
  bool operator==(const Jump&) const = default;
};

/// An open construct. `control.cpp` explains how they turn jumps into structured control flow.
struct Frame {
  enum class Kind : std::uint8_t { block, then_branch, else_branch, guard, loop, parallel };

  Kind kind = Kind::block;
  int depth = 0;  ///< Of the IR region that its statements go to.
  ir::LocationId location;
  /// Of the op that it becomes: a condition, or a loop's bounds.
  ir::Values operands;
  ir::Values indices;
  ir::RegionId then_region;
  ir::LoopHints hints;
  /// Of a parallel loop, so far.
  std::int64_t shared_bytes = 0;
  /// Its shared arrays that library routines take turns with, by purpose.
  std::map<std::string, ir::MemoryId> scratch;
  /// A serial loop over several ranges is a nest, whose other frames have this set.
  bool continues_nest = false;

  // The hidden parameters, if this is the body of a routine.
  ir::Value call_depth;
  ir::Value random_key;

  // Locals, made when first needed.
  ir::MemoryId left;
  ir::MemoryId turn_ended;
  ir::MemoryId draws;

  /// Those that may have been taken so far in this frame.
  std::vector<Jump> jumps;
};

}  // namespace raddle::lang
