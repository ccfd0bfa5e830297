#pragma once

#include <optional>
#include <vector>

#include "ir/function.h"

namespace raddle::passes {

/// The places at which `refill_lanes` cuts a parallel loop's body:
///
///     prologue; outer { head; inner { ... }; tail }; epilogue
struct RefillPlan {
  using Run = std::vector<const ir::Op*>;

  const ir::Op* outer = nullptr;
  /// If not null, it holds most of the work, and lanes leave it at different times too.
  const ir::Op* inner = nullptr;
  Run prologue;
  Run head;
  Run tail;
  Run epilogue;
};

/// Nothing if refilling would not pay.
std::optional<RefillPlan> plan_refill(const ir::Function& task, const ir::Op& loop, int width);

}  // namespace raddle::passes
