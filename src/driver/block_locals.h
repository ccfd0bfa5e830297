// The arrays that a trace is asked to stage in shared memory.
#pragma once

#include <map>
#include <optional>

#include "driver/view_state.h"
#include "lang/context.h"
#include "passes/staging_plan.h"

namespace raddle::driver {

/// One lives as long as each trace.
class BlockLocals {
 public:
  explicit BlockLocals(const Device& device);
  ~BlockLocals();
  BlockLocals(const BlockLocals&) = delete;
  BlockLocals& operator=(const BlockLocals&) = delete;

  /// Of the innermost trace. Null if its device stages nothing.
  static BlockLocals* current();

  /// Of the open parallel loop, or else of the next.
  passes::StagingHints& hints();

  /// The traced kernel with its arrays staged, if any can be, with a warning for each of the others. `captures` are by
  /// memory. It takes the kernel's array parameters to overlap nothing.
  [[nodiscard]] std::optional<ir::Function> stage(const lang::Context& trace,
                                                  const std::map<std::uint32_t, View>& captures) const;

 private:
  BlockLocals* outer_;
  bool is_on_gpu_;
  std::map<std::uint32_t, passes::StagingHints> loops_;
};

}  // namespace raddle::driver
