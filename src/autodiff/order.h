// Which accesses may come after which, at one cell. Iterations of a parallel loop are taken not to race.
#pragma once

#include <vector>

#include "passes/effects.h"

namespace raddle::autodiff {

class Order {
 public:
  explicit Order(const ir::Function& function);

  [[nodiscard]] const passes::Effects& effects() const { return effects_; }
  [[nodiscard]] bool may_follow(const ir::Op& first, const ir::Op& second) const;
  /// Whether the function may go on to write the cell that the access names.
  [[nodiscard]] bool is_overwritten(const ir::Op& access) const;

 private:
  struct Position {
    std::uint32_t number = 0;
    const ir::Op* loop = nullptr;  ///< The outermost serial loop around it.
  };

  [[nodiscard]] const Position& position(const ir::Op& op) const { return positions_[&op - function_.ops.data()]; }
  [[nodiscard]] bool runs_after(const ir::Op& first, const ir::Op& second) const;
  /// Whether the indices differ, whenever `second` is the later. `loop` may be null.
  [[nodiscard]] bool misses(ir::Value first, ir::Value second, const ir::Op* loop) const;
  void number(ir::RegionId region, const ir::Op* loop);

  const ir::Function& function_;
  passes::Effects effects_;
  std::vector<Position> positions_;
  std::vector<std::vector<const ir::Op*>> writes_;  ///< By alias class, in order.
  std::uint32_t count_ = 0;
};

}  // namespace raddle::autodiff
