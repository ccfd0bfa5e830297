// The adjoint runs after the kernel, when some of what the kernel read is gone: cells that it went on to overwrite,
// variables, and the results of atomics. Those that the adjoint needs are noted as the kernel runs.
//
// A loop over active cells that takes notes, or whose tree then changes, notes its indices too. Its adjoint goes
// through that list.
#pragma once

#include "autodiff/autodiff.h"
#include "autodiff/order.h"

namespace raddle::autodiff {

class NoteTaker {
 public:
  NoteTaker(const ir::Function& function, const StandIns& stand_ins)
      : function_(function), stand_ins_(stand_ins), order_(function, stand_ins) {}

  /// The function, reading its lost values from the notes. One that is not noted yet is a probe.
  [[nodiscard]] ir::Function player() const;
  /// Notes the values whose probes the adjoint has kept. Returns whether there were any.
  bool learn_from(const ir::Function& adjoint);
  /// Nothing, if nothing need be noted.
  [[nodiscard]] std::optional<Notes> finish() const;

 private:
  class Scribe;

  const ir::Function& function_;
  const StandIns& stand_ins_;
  Order order_;
  std::set<const ir::Op*> logged_;     ///< A loop's mark stands for its indices.
  std::set<std::uint32_t> variables_;  ///< Frame memories.
};

}  // namespace raddle::autodiff
