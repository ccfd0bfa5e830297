// Which accesses may come after which, at one cell. Iterations of a parallel loop are taken not to race.
#pragma once

#include <map>
#include <vector>

#include "autodiff/stand_ins.h"
#include "passes/effects.h"

namespace raddle::autodiff {

class Order {
 public:
  Order(const ir::Function& function, const StandIns& stand_ins);

  [[nodiscard]] const passes::Effects& effects() const { return effects_; }
  [[nodiscard]] bool may_follow(const ir::Op& first, const ir::Op& second) const;
  /// Whether the function may go on to write the cell that the access names.
  [[nodiscard]] bool is_overwritten(const ir::Op& access) const;
  /// Whether the access's statement of the kernel, or a later one, may change what it finds by changing what is active.
  [[nodiscard]] bool is_restructured(const ir::Op& access) const;

 private:
  struct Position {
    std::uint32_t number = 0;
    const ir::Op* loop = nullptr;  ///< The outermost serial loop around it.
    std::uint32_t statement = 0;   ///< The number of the outermost op around it.
  };
  /// The last statements that may do these to a sparse tree.
  struct Changes {
    std::uint32_t deactivation = 0;
    std::uint32_t any = 0;
  };

  [[nodiscard]] const Position& position(const ir::Op& op) const { return positions_[&op - function_.ops.data()]; }
  [[nodiscard]] bool runs_after(const ir::Op& first, const ir::Op& second) const;
  /// Whether the indices differ, whenever `second` is the later. `loop` may be null.
  [[nodiscard]] bool misses(ir::Value first, ir::Value second, const ir::Op* loop) const;
  void number(ir::RegionId region, const ir::Op* loop);
  void note_change(const ir::Op& write);
  /// Whether it goes to the cell that its loop is visiting, which is already active.
  [[nodiscard]] bool is_to_visited_cell(const ir::Op& write, const StandIn& target) const;

  const ir::Function& function_;
  const StandIns& stand_ins_;
  passes::Effects effects_;
  std::vector<Position> positions_;
  std::vector<std::vector<const ir::Op*>> writes_;  ///< By alias class, in order.
  std::map<const void*, Changes> changes_;
  std::uint32_t count_ = 0;
  const ir::Op* statement_ = nullptr;
};

}  // namespace raddle::autodiff
