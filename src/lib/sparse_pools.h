// Giving out and taking back the blocks of a sparse tree.
//
// An entry holds 0, or a block's number, or while a thread fetches a block for it, a negative claim. Only the thread
// that swaps its claim in takes a block, so a crowd cannot drain the pool. The others poll the entry. Claims are
// settled before anyone polls, so lanes in lockstep cannot wait for each other. Where the device does not promise that
// the claimant will run, a thread that has polled for long enough takes the claim over. The loser's block is then idle
// until the next collection.
//
// Blocks are zeroed and reused only between tasks, so within one a block's number needs no ordering with its cells.
#pragma once

#include <functional>
#include <map>

#include "lib/branches.h"
#include "lib/sparse_plan.h"

namespace raddle::lib {

class SparsePools {
 public:
  /// `add_array` makes one of the plan's arrays an argument of the kernel.
  SparsePools(const SparsePlan& plan, std::function<lang::ArrayRef(int array)> add_array)
      : plan(plan), add_array_(std::move(add_array)) {}

  const lang::ArrayRef& array(int number);
  lang::Place row(int array, const lang::Expr& index);
  /// If it must be `fresh`, it bypasses caches that may not have seen other threads' writes.
  lang::Expr read(int array, const lang::Expr& index, bool fresh);

  lang::Expr in_use(int pool);
  lang::Expr nth_block(int pool, const lang::Expr& position);
  /// The block in a pointer level's entry, or 0.
  lang::Expr follow(int pool, const lang::Expr& entry, bool fresh);
  /// The same, but an empty entry is given a block. It is 0 only if the pool is full, which is reported.
  lang::Expr fill(int pool, const lang::Expr& entry, const Scalars& key = {});

  struct Found {
    lang::Expr block;
    lang::Expr entry;
  };
  // As `follow` and `fill`, for a hash level.
  Found search(int pool, const Scalars& key, bool fresh);
  lang::Expr insert(int pool, const Scalars& key);
  /// Empties an entry. Its block stays in use until the next collection.
  void unlink(int pool, const lang::Expr& entry);

  /// Zeroes what lies in the blocks of the level's pool, under one of its cells.
  void wipe_cell(int level, const lang::Expr& cell);

  // These are parallel loops.
  /// Frees the blocks that nothing leads to. Pools above must be collected first.
  void collect(int pool);
  /// Deactivates every cell of every sparse level within this one.
  void empty(int top);

  const SparsePlan& plan;

 private:
  lang::Expr take(int pool, const lang::Expr& entry, const Scalars& key);
  [[nodiscard]] lang::Expr block_in(int pool, const lang::Expr& word) const;
  lang::Expr holds_key(int pool, const lang::Expr& block, const Scalars& key, bool fresh);
  [[nodiscard]] lang::Expr probe(int pool, const Scalars& key, const lang::Expr& step) const;
  Scalars key_of(int pool, const lang::Expr& block);
  lang::Expr is_reachable(int pool, const lang::Expr& block);
  void wipe_row(int array, const lang::Expr& index);
  /// Zeroes the cells of lists that have no pool, as far as their lengths.
  void wipe_whole_lists(int list);
  /// A loop over the rows of the blocks from `begin` to `end`, which `block_at` names.
  void wipe_blocks(const std::vector<int>& arrays, const lang::Expr& begin, const lang::Expr& end,
                   const std::function<lang::Expr(const lang::Expr&)>& block_at,
                   const std::function<void(const lang::Expr& block)>& first = {});

  std::function<lang::ArrayRef(int)> add_array_;
  std::map<int, lang::ArrayRef> arrays_;
};

/// From 0 to `last`, in a form that tells range analysis so.
lang::Expr limited(const lang::Expr& index, std::int64_t last);

}  // namespace raddle::lib
