// Finding, activating and deactivating the cells of a sparse tree.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "lib/sparse_pools.h"

namespace raddle::lib {

/// A cell's indices, from 0, on every axis of the tree.
struct Position {
  Scalars indices;      ///< Clamped to the level's shape.
  lang::Expr in_range;  ///< Whether that changed nothing.

  /// The lowest and highest index of nearby accesses on one axis, clamped, and at most how far apart they are. If these
  /// are in neighbouring blocks, all the accesses between them share their lookups.
  struct Bracket {
    lang::Expr low;
    lang::Expr high;
    std::int64_t spread = 0;
  };
  std::vector<Bracket> brackets;  ///< For every axis, or none.
};

/// Builds accesses in the order in which a task makes them, and remembers which cells it has found so far.
class SparseCells {
 public:
  /// `on_gpu`, a load may miss what another thread has written, and there are no calls.
  SparseCells(const SparsePlan& plan, std::function<lang::ArrayRef(int array)> add_array, bool on_gpu)
      : plan(plan), pools(plan, std::move(add_array)), on_gpu_(on_gpu) {}

  [[nodiscard]] Position position(int level, Scalars indices) const;
  /// Of the cell with that number, which is active.
  Scalars indices_of(int level, const lang::Expr& cell);
  /// Of a cell within its parent.
  [[nodiscard]] Scalars digits(int level, const lang::Expr& offset) const;

  /// The cell's number; if the level has a pool and the cell has no block, a number in block 0.
  lang::Expr find(int level, const Position& at);
  lang::Expr is_active(int level, const Position& at);
  /// The cell's number; if the level has a pool and the write must be dropped, a number in the bin.
  lang::Expr activate(int level, const Position& at) { return activate(level, at, false); }
  /// The same for a dense or bitmasked level, given the position of a parent that all lanes share and the offset there.
  lang::Expr activate_in(int level, const Position& at, const Position& parent, const lang::Expr& offset);
  void deactivate(int level, const Position& at);

  // These take the position of the list's owner.
  lang::Expr length(int list, const Position& at);
  void clear(int list, const Position& at);
  /// The index of a new, active cell, or one that is out of range. It takes the owner's indices before any clamping.
  lang::Expr append(int list, Scalars indices);

  /// Whether a cell of a block that is in use is active.
  lang::Expr is_marked(int level, const lang::Expr& cell);
  /// Says that the cell, and its ancestors in the same block, are active.
  void assume_active(int level, Position at, lang::Expr cell);

  /// Code that this class does not see has just done that, or will before the code that follows runs again.
  void note_activation();
  void note_deactivation();
  /// A new task starts.
  void forget();

  const SparsePlan& plan;
  SparsePools pools;
  /// The pools that may hold blocks which nothing leads to.
  std::set<int> littered;

 private:
  using Key = std::pair<int, std::vector<std::uint32_t>>;
  /// A cell's number, and the region in which it was found.
  using Known = std::map<Key, std::pair<ir::Value, ir::RegionId>>;

  static Key key_of(int level, const Position& at);
  static lang::Expr remember(Known& known, int level, const Position& at, const lang::Expr& cell);
  static std::optional<lang::Expr> recall(const Known& known, int level, const Position& at);

  [[nodiscard]] Position parent_of(int level, const Position& at) const;
  /// Its parent's number, times the cells in each, plus its place there. For a pointer level, that is its entry.
  [[nodiscard]] lang::Expr within(int level, const lang::Expr& parent, const Position& at) const;
  [[nodiscard]] Scalars hash_key(int level, const lang::Expr& parent, const Position& at) const;
  [[nodiscard]] lang::Expr is_kept(int level, const lang::Expr& cell) const;
  [[nodiscard]] bool needs_fresh_loads() const { return on_gpu_ && has_changed_; }
  [[nodiscard]] int list_axis(int list) const { return plan.levels[list].split.front(); }

  /// A glimpse may miss a block that has been activated in this task.
  enum class Look : std::uint8_t { current, glimpse };

  /// `find`, for the clamped position.
  lang::Expr reach(int level, const Position& at, Look look = Look::current);
  lang::Expr reach_between(int pool, const Position& at, Look look, Position corner, std::size_t axis = 0);
  /// With `is_uniform`, the compiler can see that lanes which agree on the position agree on the result.
  lang::Expr activate(int level, const Position& at, bool is_uniform);
  lang::Expr activate_block(int pool, const Position& at, bool is_uniform);
  lang::Expr add_block(int pool, const Position& at);
  lang::Expr add_block_by_call(int pool, const Position& at);
  void lengthen(int list, const Position& at);
  void note_litter(int top);

  bool on_gpu_;
  bool has_changed_ = false;
  bool is_in_routine_ = false;
  Known found_;  ///< Until the next activation.
  // Until the next deactivation.
  Known glimpsed_;
  Known active_;
  std::map<std::pair<int, std::string>, std::int64_t> routines_;
};

}  // namespace raddle::lib
