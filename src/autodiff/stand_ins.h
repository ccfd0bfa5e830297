// A kernel is differentiated before its sparse and quantised fields are lowered. Each is then an array with a cell for
// every index, and a level's activity is spoken of through arrays too: see `passes::SparseMeaning`.
//
// To deactivate a cell is to store zeros under it. Derivatives lie in a tree of the same shape, so the tangent and the
// adjoint of a deactivation are both that deactivation, in the other tree.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "ir/function.h"

namespace raddle::autodiff {

struct StandIn {
  enum class Kind : std::uint8_t {
    sparse,
    quantised,
    switches,  ///< Activity, or the lengths of lists. Storing 0 deactivates.
    // A store to one of the rest is a mark.
    empty,
    visit,
    freeze,
    hint,  ///< One that does not change what the kernel does.
  };
  static constexpr int several_levels = -1;

  Kind kind = Kind::hint;
  std::set<const void*> trees;  ///< The sparse ones that it lies in.
  int level = several_levels;

  [[nodiscard]] bool is_field() const { return kind == Kind::sparse || kind == Kind::quantised; }
  /// Whether a store to it leaves every tree as it was.
  [[nodiscard]] bool is_inert() const { return kind == Kind::visit || kind == Kind::freeze || kind == Kind::hint; }
  [[nodiscard]] bool shares_tree(const StandIn& other) const;
};

struct StandIns {
  /// What the op accesses, or null.
  [[nodiscard]] const StandIn* find(const ir::Function& function, const ir::Op& op) const;
  [[nodiscard]] bool is(StandIn::Kind kind, const ir::Function& function, const ir::Op& op) const;
  [[nodiscard]] bool deactivates(const ir::Function& function, const ir::Op& op) const;
  /// The mark that keeps a parallel loop to active cells, or null.
  [[nodiscard]] const ir::Op* visit_in(const ir::Function& function, const ir::Op& loop) const;

  std::map<std::uint32_t, StandIn> by_slot;
};

}  // namespace raddle::autodiff
