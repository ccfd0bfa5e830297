#include "passes/gpu/store_staging.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "passes/affine.h"
#include "passes/cost.h"
#include "passes/effects.h"
#include "passes/gpu/shared_barrier.h"
#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// The stores that every iteration makes from one offset in one memory.
struct Group {
  std::vector<const Op*> stores;
  std::set<std::int64_t> displacements;
};

/// A store can wait until the iteration ends if nothing later in it may touch the same scalar. So an alias class
/// qualifies if, from its first store on, it is reached only through that store's offset, and never at a displacement
/// already stored.
std::map<AliasClass, Group> find_deferrable_stores(const Function& source, RegionId body) {
  const Effects effects(source);
  std::map<AliasClass, Group> groups;
  std::set<AliasClass> ruled_out;
  bool may_wait = false;
  const auto visit = [&](const Op& op, bool always_runs) {
    may_wait = may_wait || op.code == Opcode::while_ || op.code == Opcode::atomic || needs_own_thread(source, op);
    if (!touches_memory(op) || source[op.memory].space != Space::argument) return;
    const AliasClass which = effects.class_of(op.memory);
    const bool can_defer = always_runs && op.code == Opcode::store;
    if (const auto found = groups.find(which); found != groups.end()) {
      const Op& first = *found->second.stores.front();
      if (op.memory != first.memory || source.subscript(op)[0] != source.subscript(first)[0] ||
          found->second.displacements.contains(op.immediate)) {
        ruled_out.insert(which);
      }
    }
    if (!can_defer) return;
    groups[which].stores.push_back(&op);
    groups[which].displacements.insert(op.immediate);
  };
  for (const OpId id : source[body].ops) {
    visit(source[id], true);
    for (const RegionId region : source[id].owned_regions())
      source.walk(region, [&](const Op& op) { visit(op, false); });
  }
  // An iteration that waits for another must not have that one held at a barrier.
  std::erase_if(groups, [&](const auto& entry) { return may_wait || ruled_out.contains(entry.first); });
  return groups;
}

bool steps_by(const Function& source, const Op& loop, Value offset, std::uint64_t step) {
  const Values& indices = source[loop.regions[0]].arguments;
  return indices.size() == 1 && Affine::of(source, offset).step_along(source, indices[0]) == step;
}

/// What every iteration surely does, in instructions. A load holds the cache up for about a dozen.
double least_work(const Function& source, RegionId region) {
  double work = 0;
  for (const OpId id : source[region].ops) {
    const Op& op = source[id];
    work += op.code == Opcode::load && source[op.memory].space == Space::argument ? 12 : 1;
    const bool has_known_turns = op.code == Opcode::for_ && !has_exit(source, op) &&
                                 source.constant(source.operand(op, 0)) && source.constant(source.operand(op, 1));
    if (has_known_turns) work += estimate_turns(source, op) * least_work(source, op.regions[0]);
  }
  return work;
}

}  // namespace

StoreStaging::StoreStaging(const Function& source, const Op& loop, std::int64_t bytes_per_thread, Builder& out)
    : source_(source), out_(out) {
  constexpr double instructions_per_sector = 9;
  constexpr std::int64_t lanes = 32;
  double unstaged_work = 0;
  for (const auto& [which, group] : find_deferrable_stores(source, loop.regions[0])) {
    const Op& store = *group.stores.front();
    const Memory& memory = source[store.memory];
    Run run{store.memory, source.subscript(store)[0], *group.displacements.begin(), std::ssize(group.stores)};
    const std::int64_t bytes = run.length * byte_size(memory.scalar);
    const bool is_one_access = bytes <= memory.alignment && std::has_single_bit(static_cast<std::uint64_t>(bytes));
    const bool has_gaps = *group.displacements.rbegin() - run.first >= run.length;
    const std::int64_t needed = bytes + byte_size(source.type(run.offset).scalar);
    if (run.length < 3 || is_one_access || has_gaps || needed > bytes_per_thread) continue;
    bytes_per_thread -= needed;
    run.follows_on = steps_by(source, loop, run.offset, run.length);
    for (const Op* op : group.stores) run_of_[op] = runs_.size();
    runs_.push_back(run);
    unstaged_work += instructions_per_sector * static_cast<double>(run.length * std::min(bytes, lanes));
  }
  // Enough other work hides the partial writes, and would only lose by the barrier and the smaller cache.
  if (!runs_.empty() && least_work(source, loop.regions[0]) >= unstaged_work) {
    runs_.clear();
    run_of_.clear();
  }
}

void StoreStaging::start(int block_size) {
  block_size_ = block_size;
  for (Run& run : runs_) {
    run.values = out_.add_memory(Space::shared, source_[run.memory].scalar, run.length * block_size);
    run.offsets = out_.add_memory(Space::shared, source_.type(run.offset).scalar, block_size);
  }
}

void StoreStaging::store(const Op& op, Value value, Value offset) {
  const Run& run = runs_[run_of_.at(&op)];
  const Value thread = out_.pure(Opcode::thread_index, Scalar::i32);
  const Value own = out_.apply(Opcode::mul, thread, run.length);
  out_.store(run.values, {&own, 1}, value, op.immediate - run.first);
  if (op.immediate == run.first) out_.store(run.offsets, {&thread, 1}, offset);
}

void StoreStaging::flush(Value busy_threads) {
  emit_shared_barrier(out_);
  const Value thread = out_.pure(Opcode::thread_index, Scalar::i32);
  for (const Run& run : runs_) {
    const Value entries = out_.apply(Opcode::mul, busy_threads, run.length);
    for (std::int64_t skipped = 0; skipped < run.length * block_size_; skipped += block_size_) {
      const Value entry = out_.apply(Opcode::add, thread, skipped);
      const Value value = out_.load(run.values, {&thread, 1}, skipped);
      const Value offset = destination(run, run.follows_on ? thread : entry);
      const std::int64_t displacement = run.first + (run.follows_on ? skipped : 0);
      out_.if_(out_.apply(Opcode::lt, {entry, entries}),
               [&] { out_.store(run.memory, {&offset, 1}, value, displacement); });
    }
  }
}

Value StoreStaging::destination(const Run& run, Value entry) {
  const Value owner = run.follows_on ? out_.integer(Scalar::i32, 0) : out_.apply(Opcode::div, entry, run.length);
  const Value start = out_.load(run.offsets, {&owner, 1});
  const Value step = out_.apply(Opcode::sub, {entry, out_.apply(Opcode::mul, owner, run.length)});
  return out_.apply(Opcode::add, {start, out_.convert(step, out_.type(start).scalar)});
}

}  // namespace raddle::passes
