#pragma once

#include "ir/function.h"
#include "passes/remarks.h"
#include "passes/target.h"

namespace raddle::passes {

struct InnerLoops {
  ir::Function function;
  /// By how much a run of the function has become cheaper, in the op table's units.
  double saving = 0;
  Remarks remarks;
};

/// When each iteration of a parallel loop works along a row, lanes across iterations would gather from far apart. This
/// lays the lanes along the row instead, in each innermost serial loop whose turns are independent but for reductions.
InnerLoops vectorise_inner_loops(const ir::Function& task, const Target& target);

}  // namespace raddle::passes
