#include "lib/sparse_cells.h"

#include <fmt/core.h>

#include <ranges>

#include "ir/cold_routines.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lang/report.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;
using Kind = SparsePlan::Kind;
using Level = SparsePlan::Level;

constexpr int root = SparsePlan::root;

/// The same for every turn of an unrolled loop.
std::string current_lines() {
  const ir::Builder& out = Context::current().builder;
  std::string lines;
  for (const SourceLocation& where : out.function().locations->chain(out.location)) {
    lines += fmt::format("{}:{}\n", where.file, where.line);
  }
  return lines;
}

}  // namespace

SparseCells::Key SparseCells::key_of(int level, const Position& at) {
  Key key{level, {Context::unwrap(at.in_range).index}};
  for (const Expr& index : at.indices) key.second.push_back(Context::unwrap(index).index);
  return key;
}

Expr SparseCells::remember(Known& known, int level, const Position& at, const Expr& cell) {
  const ir::Builder& out = Context::current().builder;
  known[key_of(level, at)] = {Context::unwrap(cell), out.region_at(out.depth())};
  return cell;
}

std::optional<Expr> SparseCells::recall(const Known& known, int level, const Position& at) {
  const Context& context = Context::current();
  const auto entry = known.find(key_of(level, at));
  if (entry == known.end() || !context.builder.is_open(entry->second.second)) return std::nullopt;
  return context.wrap(entry->second.first);
}

void SparseCells::note_activation() {
  found_.clear();
  has_changed_ = true;
}

void SparseCells::note_deactivation() {
  note_activation();
  glimpsed_.clear();
  active_.clear();
}

void SparseCells::forget() {
  note_deactivation();
  has_changed_ = false;
}

void SparseCells::note_litter(int top) {
  note_deactivation();
  for (int level = top; level < std::ssize(plan.levels); ++level) {
    if (plan.levels[level].has_pool() && plan.is_within(level, top)) littered.insert(level);
  }
}

Position SparseCells::position(int level, Scalars indices) const {
  Expr in_range = boolean(true);
  for (const int axis : plan.levels[level].axes) {
    const std::int64_t extent = plan.levels[level].shape[axis];
    in_range = in_range & (cast(indices[axis], Scalar::u32) < extent);
    indices[axis] = limited(indices[axis], extent - 1);
  }
  return {std::move(indices), in_range};
}

Position SparseCells::parent_of(int level, const Position& at) const {
  Position parent = at;
  for (const int axis : plan.levels[level].split) {
    const std::int64_t extent = plan.levels[level].extents[axis];
    parent.indices[axis] = at.indices[axis] / extent;
    if (at.brackets.empty()) continue;
    const auto& [low, high, spread] = at.brackets[axis];
    parent.brackets[axis] = {low / extent, high / extent, (spread + extent - 1) / extent};
  }
  return parent;
}

Expr SparseCells::within(int level, const Expr& parent, const Position& at) const {
  Expr offset = int32(0);
  for (const int axis : plan.levels[level].split) {
    const std::int64_t extent = plan.levels[level].extents[axis];
    offset = (offset * extent) + (at.indices[axis] % extent);
  }
  return (parent * plan.levels[level].cells) + offset;
}

Scalars SparseCells::digits(int level, const Expr& offset) const {
  const Level& node = plan.levels[level];
  Scalars digits(node.shape.size(), int32(0));
  Expr rest = offset;
  for (const int axis : std::views::reverse(node.split)) {
    digits[axis] = rest % node.extents[axis];
    rest = rest / node.extents[axis];
  }
  return digits;
}

Scalars SparseCells::hash_key(int level, const Expr& parent, const Position& at) const {
  Scalars key;
  for (const int axis : plan.levels[level].axes) key.push_back(at.indices[axis] + 1);
  if (plan.levels[plan.levels[level].parent].pool != root) key.push_back(parent + 1);
  return key;
}

Scalars SparseCells::indices_of(int level, const Expr& cell) {
  const Level& node = plan.levels[level];
  Scalars indices(node.shape.size(), int32(0));
  if (level == root) return indices;
  if (node.kind == Kind::hash) {
    const Expr key = pools.row(node.keys, cell).load();
    for (int word = 0; const int axis : node.axes)
      indices[axis] = limited(component(key, word++) - 1, node.shape[axis] - 1);
    return indices;
  }
  const Expr number = node.kind == Kind::pointer
                          ? limited(pools.row(node.homes, cell).load() - 1, plan.arrays[node.marks].length - 1)
                          : cell;
  indices = indices_of(node.parent, number / node.cells);
  const Scalars lower = digits(level, number % node.cells);
  for (const int axis : node.split) indices[axis] = (indices[axis] * node.extents[axis]) + lower[axis];
  return indices;
}

/// Whether the number is not in the bin.
Expr SparseCells::is_kept(int level, const Expr& cell) const {
  const Level& node = plan.levels[level];
  return node.pool == root ? boolean(true) : cell < plan.levels[node.pool].bin() * node.per_block;
}

Expr SparseCells::reach_between(int pool, const Position& at, Look look, Position corner, std::size_t axis) {
  if (axis == at.brackets.size()) return reach(pool, corner, look);
  const auto from = [&](const Expr& index) {
    corner.indices[axis] = index;
    return reach_between(pool, at, look, corner, axis + 1);
  };
  const Expr& index = at.indices[axis];
  const auto& [low, high, spread] = at.brackets[axis];
  if (spread > 1 || index.components() == low.components() || index.components() == high.components())
    return from(index);
  const Expr lower = from(low);
  return where(equal(index, low), lower, from(high));
}

Expr SparseCells::reach(int level, const Position& at, Look look) {
  if (level == root) return int32(0);
  if (const std::optional<Expr> cell = recall(active_, level, at)) return where(is_kept(level, *cell), *cell, 0);
  Known& known = look == Look::current ? found_ : glimpsed_;
  if (const std::optional<Expr> cell = recall(known, level, at)) return *cell;
  const Level& node = plan.levels[level];
  if (node.has_pool() && !at.brackets.empty()) return reach_between(level, at, look, {at.indices, boolean(true)});
  const Expr parent = reach(node.parent, parent_of(level, at), look);
  const bool fresh = look == Look::current && needs_fresh_loads();
  return remember(known, level, at,
                  node.kind == Kind::hash      ? pools.search(level, hash_key(level, parent, at), fresh).block
                  : node.kind == Kind::pointer ? pools.follow(level, within(level, parent, at), fresh)
                                               : within(level, parent, at));
}

Expr SparseCells::find(int level, const Position& at) {
  const Expr cell = reach(level, at);
  return plan.levels[level].pool == root ? cell : where(at.in_range, cell, 0);
}

Expr SparseCells::is_active(int level, const Position& at) {
  const Level& node = plan.levels[level];
  if (level == root) return at.in_range;
  if (const std::optional<Expr> cell = recall(active_, level, at)) return at.in_range & is_kept(level, *cell);
  if (node.kind == Kind::dense) return is_active(node.parent, parent_of(level, at));
  if (node.kind == Kind::list) {
    return at.indices[list_axis(level)] < length(level, parent_of(node.parent, parent_of(level, at)));
  }
  const Expr cell = find(level, at);
  return node.has_pool() ? cell > 0 : at.in_range & (pools.row(node.marks, cell).load() > 0);
}

Expr SparseCells::is_marked(int level, const Expr& cell) {
  const Level& node = plan.levels[level];
  if (level == root || node.has_pool()) return boolean(true);
  if (node.kind == Kind::dense) return is_marked(node.parent, cell / node.cells);
  if (node.kind == Kind::bitmasked) return pools.row(node.marks, cell).load() > 0;
  const Level& chunks = plan.levels[node.parent];
  Expr entry = cell / node.cells;
  if (chunks.has_pool())
    entry = limited(pools.row(chunks.homes, entry).load() - 1, plan.arrays[chunks.marks].length - 1);
  const Expr length = min(pools.row(node.marks, entry / chunks.cells).load(), node.shape[list_axis(level)]);
  return ((entry % chunks.cells) * node.cells) + (cell % node.cells) < length;
}

void SparseCells::assume_active(int level, Position at, Expr cell) {
  for (; level != root; level = plan.levels[level].parent) {
    remember(active_, level, at, cell);
    if (plan.levels[level].has_pool()) return;
    at = parent_of(level, at);
    cell = cell / plan.levels[level].cells;
  }
}

Expr SparseCells::add_block(int pool, const Position& at) {
  const Level& node = plan.levels[pool];
  const Expr parent = activate(node.parent, parent_of(pool, {at.indices, boolean(true)}));
  const auto add = [&] {
    return node.kind == Kind::hash ? pools.insert(pool, hash_key(pool, parent, at))
                                   : pools.fill(pool, within(pool, parent, at));
  };
  return either(is_kept(node.parent, parent), add, int32(0));
}

// One routine serves every access on a line. It keeps atomics and waiting out of the vector code.
Expr SparseCells::add_block_by_call(int pool, const Position& at) {
  Context& context = Context::current();
  ir::Builder& out = context.builder;
  const std::vector<int>& axes = plan.levels[pool].axes;
  const auto [entry, is_new] = routines_.try_emplace({pool, current_lines()});
  if (is_new) {
    entry->second = ir::next_cold_routine(out.function());
    is_in_routine_ = true;
    out.routine(entry->second, [&] {
      Scalars indices(at.indices.size(), int32(0));
      for (const int axis : axes) indices[axis] = context.wrap(out.add_argument(Scalar::i32));
      return unwrapped({add_block(pool, position(pool, indices))});
    });
    is_in_routine_ = false;
  }
  Scalars arguments;
  for (const int axis : axes) arguments.push_back(at.indices[axis]);
  return context.emit_call(Opcode::call, entry->second, {}, arguments, std::array{ValueType{Scalar::i32}})[0];
}

// A glimpse is enough, since missing a block only sends the thread the slow way.
Expr SparseCells::activate_block(int pool, const Position& at, bool is_uniform) {
  const std::int64_t bin = plan.levels[pool].bin();
  const Expr seen = where(at.in_range, reach(pool, at, Look::glimpse), bin);
  const auto slowly = [&] {
    Expr block = on_gpu_ || is_in_routine_ ? add_block(pool, at) : add_block_by_call(pool, at);
    note_activation();
    if (is_uniform && !on_gpu_) block = reach(pool, at);
    return where(block > 0, block, bin);
  };
  return limited(either(equal(seen, 0), slowly, seen), bin);
}

// Loops find a list's cells through its chunks, so all those below its length must exist.
void SparseCells::lengthen(int list, const Position& at) {
  const Level& node = plan.levels[list];
  const int axis = list_axis(list);
  Position chunk = parent_of(list, {at.indices, at.in_range});
  const Expr owner = activate(plan.owner(list), parent_of(node.parent, chunk));
  const Expr length = pools.row(node.marks, owner).load();
  only_if(at.in_range & is_kept(plan.owner(list), owner) & (length <= at.indices[axis]), [&] {
    const Expr old = pools.row(node.marks, owner).relaxed(Scope::device).atomic(Opcode::max, at.indices[axis] + 1);
    const Expr last = chunk.indices[axis];
    count(max(old, 0) / node.cells, last, [&](const Expr& skipped) {
      chunk.indices[axis] = skipped;
      activate(node.parent, chunk);
    });
  });
}

Expr SparseCells::activate(int level, const Position& at, bool is_uniform) {
  if (level == root) return int32(0);
  if (const std::optional<Expr> cell = recall(active_, level, at)) return *cell;
  const Level& node = plan.levels[level];
  Expr cell;
  if (node.has_pool()) {
    cell = activate_block(level, at, is_uniform);
  } else {
    if (node.kind == Kind::list) lengthen(level, at);
    cell = within(level, activate(node.parent, parent_of(level, at), is_uniform), at);
  }
  if (node.kind == Kind::bitmasked) {
    only_if(node.pool == root ? at.in_range : boolean(true), [&] { pools.row(node.marks, cell).store(boolean(true)); });
  }
  if (node.kind != Kind::dense) note_activation();
  return remember(active_, level, at, cell);
}

Expr SparseCells::activate_in(int level, const Position& at, const Position& parent, const Expr& offset) {
  if (const std::optional<Expr> cell = recall(active_, level, at)) return *cell;
  const Level& node = plan.levels[level];
  const Expr cell = (activate(node.parent, parent, true) * node.cells) + offset;
  if (node.kind == Kind::bitmasked) pools.row(node.marks, cell).store(boolean(true));
  return remember(active_, level, at, cell);
}

void SparseCells::deactivate(int level, const Position& at) {
  const Level& node = plan.levels[level];
  if (node.kind == Kind::bitmasked) {
    const Expr cell = find(level, at);
    only_if(is_active(level, at), [&] { pools.wipe_cell(level, cell); });
  } else {
    const Expr parent = reach(node.parent, parent_of(level, at));
    SparsePools::Found found;
    if (node.kind == Kind::hash) {
      found = pools.search(level, hash_key(level, parent, at), needs_fresh_loads());
    } else {
      found = {reach(level, at), within(level, parent, at)};
    }
    only_if(at.in_range & (found.block > 0), [&] { pools.unlink(level, found.entry); });
  }
  note_litter(level);
}

Expr SparseCells::length(int list, const Position& at) {
  const Expr length = pools.read(plan.levels[list].marks, find(plan.owner(list), at), needs_fresh_loads());
  return where(at.in_range, limited(length, plan.levels[list].shape[list_axis(list)]), 0);
}

Expr SparseCells::append(int list, Scalars indices) {
  const Position at = position(plan.owner(list), indices);
  const Level& node = plan.levels[list];
  const int axis = list_axis(list);
  const Expr longest = int32(node.shape[axis]);
  const Expr owner = activate(plan.owner(list), at);
  const Expr exists = at.in_range & is_kept(plan.owner(list), owner);
  // Adding 0 where there is no such list keeps every lane on, which is twice as fast.
  const Place length = pools.row(node.marks, owner).relaxed(Scope::device);
  const Expr index = length.atomic(Opcode::add, cast(exists, Scalar::i32));
  only_if(exists & (index >= longest), [&] {
    length.atomic(Opcode::min, longest);
    const std::string complaint = fmt::format("a list is full: its dynamic level has room for {}", node.shape[axis]);
    check(boolean(false), ErrorKind::device, std::array{Piece{complaint}});
  });
  indices[axis] = where(exists, index, longest);
  note_activation();

  const Position added = position(list, indices);
  remember(active_, list, added, within(list, activate(node.parent, parent_of(list, added)), added));
  return indices[axis];
}

void SparseCells::clear(int list, const Position& at) {
  const Level& node = plan.levels[list];
  const Expr owner = find(plan.owner(list), at);
  const Expr cells = length(list, at);
  only_if(cells > 0, [&] {
    const Level& chunks = plan.levels[node.parent];
    if (chunks.has_pool()) {
      count(int32(0), ((cells - 1) / node.cells) + 1,
            [&](const Expr& chunk) { pools.unlink(node.parent, (owner * chunks.cells) + chunk); });
    } else {
      count(int32(0), cells, [&](const Expr& index) { pools.wipe_cell(list, (owner * node.cells) + index); });
    }
    pools.row(node.marks, owner).relaxed(Scope::device).atomic(Opcode::replace, int32(0));
  });
  note_litter(node.parent);
}

}  // namespace raddle::lib
