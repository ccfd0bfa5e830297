#include "passes/gpu/atomic_staging.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "passes/legalise.h"

namespace raddle::passes {

using namespace ir;

namespace {

constexpr std::size_t longest_run = 12;

}  // namespace

AtomicStaging::AtomicStaging(const Function& source, const Op& loop, std::int64_t bytes_per_thread, int subgroup_size,
                             const std::function<bool(const Op&)>& is_in_device_memory, Builder& out)
    : source_(source), out_(out), bytes_left_(bytes_per_thread), subgroup_size_(subgroup_size) {
  find_runs(loop.regions[0], [&](const Op& op) {
    return op.code == Opcode::accumulate && bit_width(source[op.memory].scalar) >= 32 && is_in_device_memory(op);
  });
}

bool AtomicStaging::suits(const Function& source, const Op& loop, const Capabilities& device) {
  bool may_part = false;
  source.walk(loop.regions[0], [&](const Op& op) { may_part |= legalises_to_control_flow(source, op, device); });
  return device.subgroup_size <= 32 && !may_part;
}

void AtomicStaging::find_runs(RegionId region, const std::function<bool(const Op&)>& is_wanted) {
  std::map<std::tuple<std::uint32_t, std::uint32_t, Opcode>, std::map<std::int64_t, const Op*>> groups;
  const auto end_stretch = [&] {
    ++stretch_count_;
    for (const auto& [base, cells] : std::exchange(groups, {})) {
      std::vector<const Op*> run;
      for (const auto& [displacement, op] : cells) {
        const bool follows = run.empty() || displacement == run.back()->immediate + 1;
        if (!follows || run.size() == longest_run) add_run(std::exchange(run, {}));
        run.push_back(op);
      }
      add_run(run);
    }
  };
  for (const OpId id : source_[region].ops) {
    const Op& op = source_[id];
    if (is_wanted(op))
      groups[{op.memory.index, source_.operand(op, 1).index, op.combiner}].try_emplace(op.immediate, &op);
    // Lanes may part at any of these, or wait for each other.
    if (info(op.code).effect == Effect::controls || info(op.code).effect == Effect::orders) end_stretch();
    for (const RegionId inner : op.owned_regions()) find_runs(inner, is_wanted);
  }
  end_stretch();
}

void AtomicStaging::add_run(std::span<const Op* const> ops) {
  if (ops.size() < 2) return;
  const Op& first = *ops.front();
  const Scalar scalar = source_[first.memory].scalar;
  const Scalar offset_type = source_.type(source_.operand(first, 1)).scalar;
  // An odd pitch spreads a column over the banks.
  const std::int64_t pitch = std::max<std::int64_t>(values_[scalar].pitch, std::ssize(ops) | 1);
  const std::int64_t bytes = ((pitch - values_[scalar].pitch) * byte_size(scalar)) +
                             ((1 - offsets_[offset_type].pitch) * byte_size(offset_type));
  if (bytes > bytes_left_) return;
  bytes_left_ -= bytes;
  values_[scalar].pitch = pitch;
  offsets_[offset_type].pitch = 1;
  for (const Op* op : ops) run_of_[op] = runs_.size();
  runs_.push_back({&first, stretch_count_, Values(ops.size())});
}

void AtomicStaging::start(int block_size) {
  for (auto* tables : {&values_, &offsets_}) {
    for (auto& [scalar, table] : *tables)
      table.memory = out_.add_memory(Space::shared, scalar, table.pitch * block_size);
  }
}

void AtomicStaging::add(const Op& op, Value value, Value offset) {
  Run& run = runs_[run_of_.at(&op)];
  run.values[op.immediate - run.first->immediate] = value;
  if (++run.arrived % run.values.size() == 0) apply(run, offset);
}

void AtomicStaging::apply(const Run& run, Value offset) {
  using enum Opcode;
  if (std::exchange(stretch_, run.stretch) != run.stretch || !out_.is_visible(lanes_)) {
    const Type mask = Scalar::u32;
    lanes_ = out_.emit(subgroup_mask, {&mask, 1}, {}).result();
    shares_.clear();
  }
  const Op& first = *run.first;
  const Table& table = values_.at(source_[first.memory].scalar);
  const Value row = out_.apply(mul, out_.pure(thread_index, Scalar::i32), table.pitch);
  for (std::int64_t k = 0; k < std::ssize(run.values); ++k) out_.store(table.memory, {&row, 1}, run.values[k], k);
  const std::vector<Share>& turns = shares(offset, run.values.size());
  wait();
  for (const Share& share : turns) {
    const Value entry = out_.apply(Opcode::add, {out_.apply(mul, share.owner, table.pitch), share.component});
    out_.atomic(first.combiner, first.memory, {&share.offset, 1}, out_.load(table.memory, {&entry, 1}),
                first.immediate);
  }
  wait();
}

// Unless the whole subgroup is here, each lane takes back its own updates.
const std::vector<AtomicStaging::Share>& AtomicStaging::shares(Value offset, std::size_t length) {
  using enum Opcode;
  std::vector<Share>& turns = shares_[{offset.index, length}];
  if (!turns.empty()) return turns;
  const Value thread = out_.pure(thread_index, Scalar::i32);
  const Value lane = out_.apply(rem, thread, subgroup_size_);
  const Value is_whole = out_.apply(eq, lanes_, (std::int64_t{1} << subgroup_size_) - 1);
  const Scalar type = out_.type(offset).scalar;
  const MemoryId offsets = offsets_.at(type).memory;
  out_.store(offsets, {&thread, 1}, offset);
  wait();
  for (std::int64_t turn = 0; std::cmp_less(turn, length); ++turn) {
    const Value entry = out_.apply(Opcode::add, lane, turn * subgroup_size_);
    const Value owning_lane = out_.apply(div, entry, static_cast<std::int64_t>(length));
    const Value rest = out_.apply(sub, {entry, out_.apply(mul, owning_lane, static_cast<std::int64_t>(length))});
    const Value owner =
        out_.select(is_whole, out_.apply(Opcode::add, {out_.apply(sub, {thread, lane}), owning_lane}), thread);
    const Value component = out_.select(is_whole, rest, out_.integer(Scalar::i32, turn));
    const Value start = out_.load(offsets, {&owner, 1});
    turns.push_back({owner, component, out_.apply(Opcode::add, {start, out_.convert(component, type)})});
  }
  return turns;
}

void AtomicStaging::wait() { out_.emit(Opcode::subgroup_wait, {}, {&lanes_, 1}); }

}  // namespace raddle::passes
