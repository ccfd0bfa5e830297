// The carried values of a loop at the start of each turn, for visiting the turns backwards.
//
// A short loop keeps them all. A longer one, of whatever length, keeps 16 for each hexadecimal digit of the turn's
// number: the turns of the current run of 16, the starts of the runs in the current 256, and so on. A turn's place is
// given by its lowest digit that is not 0. On stepping back into a stretch that has since been overwritten, the adjoint
// runs that stretch again from its start. So n turns cost n log16(n) more, and a loop can never run out of room.
#pragma once

#include <vector>

#include "ir/builder.h"

namespace raddle::autodiff {

class Checkpoints {
 public:
  /// For values like `state`, in a loop that is about to be built and makes at most that many turns.
  Checkpoints(ir::Builder& out, const ir::Values& state, std::uint64_t most_turns);

  void save(ir::Value turn, const ir::Values& state) const;

  /// Runs one turn from its state, and gives the next.
  using Advance = ir::Builder::ForBody;
  /// The turns must be asked for one by one, from the last that was saved.
  [[nodiscard]] ir::Values recall(ir::Value turn, ir::Value is_last, const Advance& advance) const;

 private:
  [[nodiscard]] ir::Value place(ir::Value turn) const;
  [[nodiscard]] ir::Value zero_bits(ir::Value turn) const;
  [[nodiscard]] ir::Values load(ir::Value turn) const;

  ir::Builder& out_;
  bool keeps_all_;
  std::vector<ir::MemoryId> memories_;
};

}  // namespace raddle::autodiff
