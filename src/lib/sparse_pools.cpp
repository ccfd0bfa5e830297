#include "lib/sparse_pools.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lang/report.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;
using Kind = SparsePlan::Kind;

/// Polls before a claim is taken over. A claimant that is running needs a few dozen.
constexpr int patience = 1 << 14;
constexpr std::int64_t for_ever = std::int64_t{1} << 62;

Place shared(const Place& place) { return place.relaxed(Scope::device); }

void fence() { Context::current().builder.emit(Opcode::fence, {}, {}, {.immediate = static_cast<int>(Scope::device)}); }

/// What the entry holds once it is settled, or after that many turns.
Expr poll(const Place& entry, const Expr& turns) {
  return count(turns, {int32(-1)}, [&](const Expr& /*turn*/, const Scalars& /*last*/) {
    const Expr word = entry.atomic_load();
    stop_if(word >= 0, {word});
    return Scalars{word};
  })[0];
}

}  // namespace

Expr limited(const Expr& index, std::int64_t last) { return cast(min(cast(index, Scalar::u32), last), Scalar::i32); }

const ArrayRef& SparsePools::array(int number) {
  const auto [entry, is_new] = arrays_.try_emplace(number);
  if (is_new) entry->second = add_array_(number);
  return entry->second;
}

Place SparsePools::row(int array, const Expr& index) { return at(this->array(array), {index}); }

Expr SparsePools::read(int array, const Expr& index, bool fresh) {
  return fresh ? shared(row(array, index)).atomic_load() : row(array, index).load();
}

Expr SparsePools::in_use(int pool) {
  return limited(row(plan.levels[pool].in_use, int32(0)).load(), plan.levels[pool].capacity);
}

Expr SparsePools::nth_block(int pool, const Expr& position) {
  const SparsePlan::Level& level = plan.levels[pool];
  return limited(row(level.order, position).load() + position, level.capacity - 1) + 1;
}

Expr SparsePools::block_in(int pool, const Expr& word) const { return min(max(word, 0), plan.levels[pool].capacity); }

Expr SparsePools::follow(int pool, const Expr& entry, bool fresh) {
  return block_in(pool, read(plan.levels[pool].marks, entry, fresh));
}

Expr SparsePools::take(int pool, const Expr& entry, const Scalars& key) {
  const SparsePlan::Level& level = plan.levels[pool];
  const Place taken = shared(row(level.in_use, int32(0)));
  const Expr position = taken.atomic(Opcode::add, int32(1));
  const Expr has_room = position < level.capacity;
  const std::string complaint =
      fmt::format("{} has used all {} of its blocks; give it a larger capacity", level.description, level.capacity);
  check(has_room, ErrorKind::device, std::array{Piece{complaint}});
  only_if(~has_room, [&] { taken.atomic(Opcode::replace, int32(level.capacity)); });
  const auto prepare = [&] {
    const Expr block = nth_block(pool, position);
    row(level.homes, block).store(entry + 1);
    if (key.empty()) return block;
    shared(row(level.keys, block)).atomic(Opcode::replace, compose(Shape::vector(static_cast<int>(key.size())), key));
    fence();
    return block;
  };
  return either(has_room, prepare, int32(0));
}

Expr SparsePools::fill(int pool, const Expr& entry, const Scalars& key) {
  const Place word = shared(row(plan.levels[pool].marks, entry));
  const auto wait_for_claimant = [&] {
    only_if(equal(word.compare_and_swap(int32(0), int32(-1)), 0),
            [&] { word.atomic(Opcode::replace, take(pool, entry, key)); });
    return poll(word, integer(Scalar::i64, for_ever));
  };
  const auto try_to_claim = [&](const Expr& /*round*/, const Scalars& stalled) {
    const Expr claim = stalled[0] - 1;
    const Expr seen = word.compare_and_swap(stalled[0], claim);
    const Expr is_ours = equal(seen, stalled[0]);
    only_if(is_ours, [&] {
      const Expr block = take(pool, entry, key);
      const Expr is_lost = unequal(word.compare_and_swap(claim, block), claim);
      only_if(is_lost & (block > 0), [&] { row(plan.levels[pool].homes, block).store(int32(0)); });
    });
    const Expr settled = poll(word, int32(patience));
    stop_if(settled >= 0, {settled});
    return Scalars{where(is_ours, claim, min(seen, 0))};
  };
  const bool may_wait = Context::current().settings.device.has(Feature::forward_progress);
  const auto settle = [&] { return may_wait ? wait_for_claimant() : count(until_done(), {int32(0)}, try_to_claim)[0]; };
  const Expr seen = word.atomic_load();
  return min(max(either(seen <= 0, settle, seen), 0), plan.levels[pool].bin());
}

Expr SparsePools::probe(int pool, const Scalars& key, const Expr& step) const {
  const auto size = static_cast<std::uint64_t>(plan.arrays[plan.levels[pool].marks].length);
  Expr hash = integer(Scalar::u32, 0);
  for (const Expr& word : key) {
    hash = (hash + cast(word, Scalar::u32)) * 0x9e3779b1U;
    hash = hash ^ (hash >> 15);
  }
  return (cast((hash * 0x85ebca6bU) >> (32 - std::countr_zero(size)), Scalar::i32) + step) & (size - 1);
}

Expr SparsePools::holds_key(int pool, const Expr& block, const Scalars& key, bool fresh) {
  const Expr theirs = read(plan.levels[pool].keys, block, fresh);
  return reduce(Opcode::bit_and, equal(theirs, compose(theirs.shape(), key)));
}

// A free block's key is zero, so one that another thread has yet to finish writing matches nothing. Neither does the
// bin's, which stands in the entries of deactivated blocks.
SparsePools::Found SparsePools::search(int pool, const Scalars& key, bool fresh) {
  const SparsePlan::Level& level = plan.levels[pool];
  const Scalars found = count(until_done(), {int32(0), int32(0)}, [&](const Expr& step, const Scalars& nothing) {
    const Expr entry = probe(pool, key, step);
    const Expr block = min(max(read(level.marks, entry, fresh), 0), level.bin());
    stop_if(equal(block, 0) | holds_key(pool, block, key, fresh), {block, entry});
    return nothing;
  });
  return {block_in(pool, found[0]), found[1]};
}

Expr SparsePools::insert(int pool, const Scalars& key) {
  return count(until_done(), {int32(0)}, [&](const Expr& step, const Scalars& nothing) {
    const Expr block = fill(pool, probe(pool, key, step), key);
    fence();
    stop_if(equal(block, 0) | holds_key(pool, block, key, true), {block});
    return nothing;
  })[0];
}

void SparsePools::unlink(int pool, const Expr& entry) {
  const SparsePlan::Level& level = plan.levels[pool];
  shared(row(level.marks, entry)).atomic(Opcode::replace, int32(level.kind == Kind::hash ? level.bin() : 0));
}

void SparsePools::wipe_row(int array, const Expr& index) { row(array, index).store(boolean(false)); }

void SparsePools::wipe_cell(int level, const Expr& cell) {
  for (int array = 0; array < std::ssize(plan.arrays); ++array) {
    const SparsePlan::Array& part = plan.arrays[array];
    if (part.pool != plan.levels[level].pool || !plan.is_within(part.level, level)) continue;
    if (array == plan.levels[level].marks && plan.levels[level].kind == Kind::list) continue;
    const std::int64_t rows = part.rows / plan.levels[level].per_block;
    if (rows == 1) {
      wipe_row(array, cell);
    } else {
      count(int32(0), int32(rows), [&](const Expr& offset) { wipe_row(array, (cell * rows) + offset); });
    }
  }
}

void SparsePools::wipe_blocks(const std::vector<int>& arrays, const Expr& begin, const Expr& end,
                              const std::function<Expr(const Expr&)>& block_at,
                              const std::function<void(const Expr&)>& first) {
  std::int64_t most = 1;
  for (const int array : arrays) most = std::max(most, plan.arrays[array].rows);
  in_parallel({begin, end, int32(0), int32(most)}, [&](const Scalars& indices) {
    const Expr block = block_at(indices[0]);
    const Expr& offset = indices[1];
    // Whatever has one row is wiped from the same iteration, and so afterwards.
    only_if(offset < 1, [&] {
      if (first) first(block);
      for (const int array : arrays) {
        if (plan.arrays[array].rows == 1) wipe_row(array, block);
      }
    });
    for (const int array : arrays) {
      const std::int64_t rows = plan.arrays[array].rows;
      if (rows > 1) only_if(offset < rows, [&] { wipe_row(array, (block * rows) + offset); });
    }
  });
}

Scalars SparsePools::key_of(int pool, const Expr& block) {
  return wrapped(row(plan.levels[pool].keys, block).load().components());
}

Expr SparsePools::is_reachable(int pool, const Expr& block) {
  const SparsePlan::Level& level = plan.levels[pool];
  const Expr home = row(level.homes, block).load();
  const Place entry = row(level.marks, max(home - 1, 0));
  Expr is_linked = either(home > 0, [&] { return equal(entry.load(), block); }, boolean(false));
  if (level.kind != Kind::hash) return is_linked;
  // The table is built again, which rids it of dead entries. It lies outside the blocks of the pool above, so the last
  // word of a key names one of those.
  only_if(home > 0, [&] { entry.store(int32(0)); });
  const int above = plan.levels[level.parent].pool;
  if (above == SparsePlan::root) return is_linked;
  return is_linked & (row(plan.levels[above].homes, key_of(pool, block).back() - 1).load() > 0);
}

void SparsePools::collect(int pool) {
  const SparsePlan::Level& level = plan.levels[pool];
  const Expr used = in_use(pool);
  const Place kept = row(level.tallies, int32(0));
  const Place freed = row(level.tallies, int32(1));
  in_parallel({int32(0), used}, [&](const Scalars& position) {
    const Expr block = nth_block(pool, position[0]);
    const Expr is_kept = is_reachable(pool, block);
    only_if(is_kept, [&] { row(level.next_order, shared(kept).atomic(Opcode::add, int32(1))).store(block); });
    only_if(~is_kept,
            [&] { row(level.next_order, used - 1 - shared(freed).atomic(Opcode::add, int32(1))).store(block); });
  });

  const Expr survivors = limited(kept.load(), level.capacity);
  const auto sorted = [&](const Expr& position) { return block_in(pool, row(level.next_order, position).load()); };
  std::vector<int> arrays;
  for (int array = 0; array < std::ssize(plan.arrays); ++array) {
    if (plan.arrays[array].pool == pool) arrays.push_back(array);
  }
  wipe_blocks(arrays, survivors, used, sorted);

  in_parallel({int32(0), used}, [&](const Scalars& position) {
    const Expr block = sorted(position[0]);
    row(level.order, position[0]).store(block - position[0] - 1);
    if (level.kind != Kind::hash) return;
    only_if(position[0] < survivors, [&] {
      const Scalars key = key_of(pool, block);
      const Scalars home = count(until_done(), {int32(0)}, [&](const Expr& step, const Scalars& nothing) {
        const Expr entry = probe(pool, key, step);
        stop_if(equal(shared(row(level.marks, entry)).compare_and_swap(int32(0), block), 0), {entry + 1});
        return nothing;
      });
      row(level.homes, block).store(home[0]);
    });
  });
  row(level.in_use, int32(0)).store(survivors);
  kept.store(int32(0));
  freed.store(int32(0));
}

void SparsePools::wipe_whole_lists(int list) {
  const SparsePlan::Level& level = plan.levels[list];
  in_parallel({int32(0), int32(level.per_block / level.cells), int32(0), int32(level.cells)}, [&](const Scalars& cell) {
    only_if(cell[1] < row(level.marks, cell[0]).load(), [&] { wipe_cell(list, (cell[0] * level.cells) + cell[1]); });
  });
}

void SparsePools::empty(int top) {
  const auto is_whole_list = [&](int level) {
    return plan.levels[level].kind == Kind::list && plan.levels[level].pool == SparsePlan::root;
  };
  for (int level = top; level < std::ssize(plan.levels); ++level) {
    if (is_whole_list(level) && plan.is_within(level, top)) wipe_whole_lists(level);
  }
  std::vector<int> emptied;
  for (int pool = 0; pool < std::ssize(plan.levels); ++pool) {
    const SparsePlan::Level& level = plan.levels[pool];
    std::vector<int> arrays;
    for (int array = 0; array < std::ssize(plan.arrays); ++array) {
      const SparsePlan::Array& part = plan.arrays[array];
      if (part.pool != pool || part.level == SparsePlan::none || !plan.is_sparse(part.level, top)) continue;
      // Entries are far more than blocks, so each block clears its own.
      const SparsePlan::Level& subject = plan.levels[part.level];
      if (subject.marks == array ? !subject.has_pool() : !is_whole_list(part.level)) arrays.push_back(array);
    }
    if (arrays.empty()) continue;
    if (pool == SparsePlan::root) {
      wipe_blocks(arrays, int32(0), int32(1), [](const Expr& /*position*/) { return int32(0); });
      continue;
    }
    const bool is_freed = plan.is_within(pool, top);
    const auto clear_entry = [&](const Expr& block) {
      if (!is_freed) return;
      const Expr home = row(level.homes, block).load();
      only_if(home > 0, [&] { wipe_row(level.marks, home - 1); });
    };
    const auto block_at = [&](const Expr& position) { return nth_block(pool, position); };
    wipe_blocks(arrays, int32(0), in_use(pool), block_at, clear_entry);
    if (is_freed) emptied.push_back(pool);
  }
  for (const int pool : emptied) wipe_row(plan.levels[pool].in_use, int32(0));
}

}  // namespace raddle::lib
