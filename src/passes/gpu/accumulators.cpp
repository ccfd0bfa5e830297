#include "passes/gpu/accumulators.h"

#include <algorithm>
#include <bit>

#include "passes/accumulators.h"
#include "passes/effects.h"
#include "passes/gpu/shared_barrier.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Each takes a register for the whole loop.
constexpr std::size_t max_cells = 32;
/// Clearing and flushing a copy must be a small part of the work.
constexpr std::int64_t iterations_worth_an_entry = 8;

/// Allows for aligning a copy.
constexpr std::int64_t padding = 16;

/// There is no f16 or bf16 arithmetic at this stage.
Scalar working_type(Scalar scalar) { return is_narrow_float(scalar) ? Scalar::f32 : scalar; }

}  // namespace

Accumulators::Accumulators(const Function& source, const Op& loop, const Target& target, std::int64_t most_iterations,
                           Builder& out)
    : source_(source), out_(out), subgroup_size_(target.device.subgroup_size) {
  // The rest of the shared memory is for staging, and leaves room for several blocks at once.
  std::int64_t bytes_left = target.staging_bytes() / 2;
  const std::int64_t most_subgroups = target.device.max_block_size / subgroup_size_;
  source.walk(loop.regions[0], [&](const Op& op) {
    if (op.code != Opcode::accumulate || cells_.contains(cell_key(op))) return;
    const RegionId home = source[source.operand(op, 1)].region;
    const Memory& memory = source[op.memory];
    const std::int64_t partials_bytes = (most_subgroups * byte_size(working_type(memory.scalar))) + padding;
    if ((!home || home == Function::body) && cells_.size() < max_cells && partials_bytes <= bytes_left) {
      cells_.try_emplace(cell_key(op), Cell{&op});
      bytes_left -= partials_bytes;
      return;
    }
    if (!memory.span_bound()) return;
    const std::int64_t size = *memory.span_bound();
    const std::int64_t bytes = ((size + 1) * byte_size(memory.scalar)) + padding;
    if (bytes > bytes_left || size * iterations_worth_an_entry > most_iterations) return;
    if (copies_.try_emplace({op.memory.index, op.combiner}, Copy{&op, size}).second) bytes_left -= bytes;
  });
}

void Accumulators::start(int block_size) {
  block_size_ = block_size;
  const Value zero = out_.integer(Scalar::i32, 0);
  for (auto& [key, cell] : cells_) {
    const Scalar scalar = working_type(source_[cell.op->memory].scalar);
    cell.total = out_.add_memory(Space::local, scalar, 1);
    cell.partials = out_.add_memory(Space::shared, scalar, block_size / subgroup_size_);
    out_.store(cell.total, {&zero, 1}, identity(cell.op->combiner, scalar));
  }
  for (auto& [key, copy] : copies_) {
    const Scalar scalar = source_[copy.op->memory].scalar;
    const MemoryId shared = copy.shared = out_.add_memory(Space::shared, scalar, copy.size + 1);
    const Value initial = identity(copy.op->combiner, scalar);
    for_each_entry(copy.size + 1, [&](Value entry) { out_.store(shared, {&entry, 1}, initial); });
  }
  if (!copies_.empty()) emit_shared_barrier(out_);
}

void Accumulators::add(const Op& op, Value value, Value offset) {
  if (const auto cell = cells_.find(cell_key(op)); cell != cells_.end()) {
    const Value zero = out_.integer(Scalar::i32, 0);
    const MemoryId total = cell->second.total;
    const Value term = out_.convert(value, out_.function()[total].scalar);
    out_.store(total, {&zero, 1}, out_.apply(op.combiner, {out_.load(total, {&zero, 1}), term}));
  } else if (const auto copy = copies_.find({op.memory.index, op.combiner}); copy != copies_.end()) {
    Value entry = out_.apply(Opcode::add, out_.convert(offset, Scalar::i32), op.immediate);
    // Shared memory has no margin, and a fault there would end the process. Stray updates go to a spare entry.
    if (!is_in_bounds(source_[op.memory], source_[source_.operand(op, 1)].range, op.immediate)) {
      entry = out_.convert(out_.apply(Opcode::min, out_.convert(entry, Scalar::u32), copy->second.size), Scalar::i32);
    }
    out_.atomic(op.combiner, copy->second.shared, {&entry, 1}, value);
  } else {
    out_.atomic(op.combiner, op.memory, {&offset, 1}, value, op.immediate);
  }
}

void Accumulators::flush(const ValueMap& map) {
  if (empty()) return;
  const Value zero = out_.integer(Scalar::i32, 0);
  const Value thread = thread_index();
  const Value subgroup = out_.apply(Opcode::div, thread, subgroup_size_);
  const Value leads_subgroup = out_.apply(Opcode::eq, out_.apply(Opcode::rem, thread, subgroup_size_), 0);
  for (const auto& entry : cells_) {
    const Cell& cell = entry.second;
    const Value partial = reduce_lanes(cell.op->combiner, out_.load(cell.total, {&zero, 1}), subgroup_size_);
    out_.if_(leads_subgroup, [&] { out_.store(cell.partials, {&subgroup, 1}, partial); });
  }
  emit_shared_barrier(out_);

  const int subgroups = block_size_ / subgroup_size_;
  const int lanes = std::min(static_cast<int>(std::bit_ceil<unsigned>(subgroups)), subgroup_size_);
  out_.if_(out_.apply(Opcode::eq, subgroup, 0), [&] {
    // The shuffles all come first, because Vulkan does not promise that lanes meet again after a branch.
    Values totals;
    for (const auto& [key, cell] : cells_) {
      totals.push_back(reduce_lanes(cell.op->combiner, share_of_partials(cell, subgroups), lanes));
    }
    out_.if_(leads_subgroup, [&] {
      for (auto total = totals.begin(); const auto& [key, cell] : cells_) {
        commit(*cell.op, *total++, map(source_.operand(*cell.op, 1)), cell.op->immediate);
      }
    });
  });
  for (const auto& keyed : copies_) {
    const Copy& copy = keyed.second;
    for_each_entry(copy.size, [&](Value entry) { commit(*copy.op, out_.load(copy.shared, {&entry, 1}), entry, 0); });
  }
}

Value Accumulators::share_of_partials(const Cell& cell, int count) {
  Value share;
  for (int first = 0; first < count; first += subgroup_size_) {
    const Value entry = out_.apply(Opcode::add, thread_index(), first);
    const Value nearest = out_.apply(Opcode::min, entry, count - 1);
    Value partial = out_.load(cell.partials, {&nearest, 1});
    partial = out_.select(out_.apply(Opcode::lt, entry, count), partial,
                          identity(cell.op->combiner, out_.type(partial).scalar));
    share = share ? out_.apply(cell.op->combiner, {share, partial}) : partial;
  }
  return share;
}

Value Accumulators::identity(Opcode combiner, Scalar scalar) {
  return out_.constant(scalar, ir::identity(combiner, scalar));
}

Value Accumulators::thread_index() { return out_.pure(Opcode::thread_index, Scalar::i32); }

Value Accumulators::reduce_lanes(Opcode combiner, Value value, int lanes) {
  const Type type = out_.type(value);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const Value other = out_.emit(Opcode::subgroup_xor, {&type, 1}, {&value, 1}, {.immediate = distance}).result();
    value = out_.apply(combiner, {value, other});
  }
  return value;
}

void Accumulators::for_each_entry(std::int64_t size, const std::function<void(Value)>& body) {
  out_.while_({thread_index()}, [&](const Values& entry) {
    out_.exit(out_.apply(Opcode::le, {out_.integer(Scalar::i32, size), entry[0]}), entry);
    body(entry[0]);
    return Values{out_.apply(Opcode::add, entry[0], block_size_)};
  });
}

void Accumulators::commit(const Op& op, Value total, Value offset, std::int64_t displacement) {
  out_.if_(differs_from_identity(out_, op.combiner, total), [&] {
    out_.atomic(op.combiner, op.memory, {&offset, 1}, out_.convert(total, source_[op.memory].scalar), displacement);
  });
}

}  // namespace raddle::passes
