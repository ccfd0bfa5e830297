// The order of the passes.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ir/function.h"
#include "passes/remarks.h"
#include "passes/target.h"
#include "runtime/launch_shape.h"

namespace raddle::passes {

/// A piece of a kernel that starts when the one before has ended.
struct Task {
  ir::Function function;
  runtime::LaunchShape shape;
  Remarks remarks;
  /// Of its parallel loop, or else of its last op.
  ir::LocationId location;
};

/// What an emitter takes. Every memory is flat, and no `parallel`, `accumulate` or polyfilled op is left.
struct Lowered {
  std::vector<Task> tasks;
  /// Each launch needs this much scratch memory, 64-byte aligned, and passes its address in `frame_slot`, the slot
  /// after the kernel's own.
  std::int64_t frame_bytes = 0;
  std::uint32_t frame_slot = 0;
  /// The most stack that one call of a routine can take; 0 if there are none.
  std::int64_t call_bytes = 0;
};

/// Called with the result of each pass, to verify or print it.
using Observer = std::function<void(std::string_view pass, const ir::Function& result)>;

Lowered lower(const ir::Function& kernel, const Target& target, const Observer& observe = {});

}  // namespace raddle::passes
