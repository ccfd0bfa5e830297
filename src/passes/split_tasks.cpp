#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "core/cache_line.h"
#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Or else each loop in a run of them could repeat a chain that grows from one to the next.
constexpr int max_recomputed_depth = 100;

/// A parallel loop, or the serial ops between two.
struct Segment {
  std::vector<OpId> ops;
  bool has_effects = false;
  std::vector<OpId> recomputed;
  Values imports;
  Values exports;
};

/// A kernel may have thousands of tasks, so none takes time or space for what only others use.
class TaskBuilder : public Rewriter {
 public:
  TaskBuilder(const Function& kernel, const std::vector<Memory>& memories, const std::vector<MemoryId>& spills)
      : Rewriter(kernel), memories_(memories), spills_(spills), routines_(kernel.routines()), blank_(finish()) {
    blank_.memories.clear();
    ++blank_.slot_count;
  }

  Function build(const Segment& segment) {
    std::vector<const Op*> ops;
    ops.reserve(routines_.size() + segment.recomputed.size() + segment.ops.size());
    for (const auto& entry : routines_) ops.push_back(entry.second);
    for (const OpId id : segment.recomputed) ops.push_back(&source[id]);
    for (const OpId id : segment.ops) ops.push_back(&source[id]);
    restart(blank_);
    add_memories(segment, ops);

    const Value zero = out.integer(Scalar::i32, 0);
    for (const Value value : segment.imports) bind(value, out.load(spill(value), {&zero, 1}));
    for (const Op* op : ops) {
      out.location = op->location;
      rewrite(*op);
    }
    for (const Value value : segment.exports) out.store(spill(value), {&zero, 1}, map(value));
    return finish();
  }

 private:
  void add_memories(const Segment& segment, const std::vector<const Op*>& ops) {
    renumbered_.clear();
    const auto note = [&](const Op& op) {
      if (op.memory) renumbered_[op.memory.index] = {};
    };
    for (const Op* op : ops) {
      note(*op);
      for (const RegionId region : op->owned_regions()) source.walk(region, note);
    }
    for (const Value value : segment.imports) renumbered_[spills_[value.index].index] = {};
    for (const Value value : segment.exports) renumbered_[spills_[value.index].index] = {};
    for (auto& [old, fresh] : renumbered_) fresh = out.add_memory(memories_[old]);
  }

  [[nodiscard]] MemoryId spill(Value value) const { return renumbered_.at(spills_[value.index].index); }

  void rewrite(const Op& op) override {
    if (!op.memory) return copy(op);
    Op renumbered = op;
    renumbered.memory = renumbered_.at(op.memory.index);
    copy(renumbered);
  }

  const std::vector<Memory>& memories_;
  const std::vector<MemoryId>& spills_;
  std::map<std::int64_t, const Op*> routines_;
  Function blank_;
  std::map<std::uint32_t, MemoryId> renumbered_;
};

class Splitter {
 public:
  explicit Splitter(const Function& kernel)
      : kernel_(kernel), memories_(kernel.memories), origins_(kernel.values.size()), spills_(kernel.values.size()) {}

  SplitKernel run() {
    cut();
    for (std::size_t number = 0; number < segments_.size(); ++number) find_inputs(number);
    SplitKernel split{.frame_bytes = place_frame()};
    TaskBuilder builder(kernel_, memories_, spills_);
    for (const Segment& segment : segments_) {
      if (!segment.has_effects && segment.exports.empty()) continue;
      split.tasks.push_back(builder.build(segment));
      split.tasks.back().name = fmt::format("{}_{}", kernel_.name, split.tasks.size() - 1);
    }
    return split;
  }

 private:
  /// Of a value at the top level.
  struct Origin {
    std::size_t segment = 0;
    bool can_recompute = true;
    int depth = 0;  ///< The longest chain of ops that leads to it.
  };

  void cut() {
    // Every task gets the routines, and drops those that it does not call.
    std::vector<OpId> ops = kernel_[Function::body].ops;
    std::erase_if(ops, [&](OpId id) { return kernel_[id].code == Opcode::routine; });
    const std::map<std::int64_t, const Op*> routines = kernel_.routines();
    const Effects effects(kernel_);
    std::vector<std::size_t> written_before(effects.class_count());
    std::vector<bool> writes(ops.size());
    for (std::size_t position = 0; position < ops.size(); ++position) {
      const auto note = [&](AliasClass which) {
        written_before[which] = position + 1;
        writes[position] = true;
      };
      const Op& op = kernel_[ops[position]];
      writes[position] = kernel_.holds(op, Opcode::external);
      for (const AliasClass which : effects.written(op)) note(which);
      for (const RegionId region : op.owned_regions()) {
        for (const AliasClass which : effects.written(region)) note(which);
      }
      if (routines.empty() || !kernel_.holds(op, Opcode::call)) continue;
      for (const auto& entry : routines) {
        for (const AliasClass which : effects.written(entry.second->regions[0])) note(which);
      }
    }

    bool follows_parallel = true;
    for (std::size_t position = 0; position < ops.size(); ++position) {
      const Op& op = kernel_[ops[position]];
      const bool is_parallel = op.code == Opcode::parallel;
      if (std::exchange(follows_parallel, is_parallel) || is_parallel) segments_.emplace_back();
      Segment& segment = segments_.back();
      segment.ops.push_back(ops[position]);
      segment.has_effects |= writes[position];

      bool can_recompute = info(op.code).effect == Effect::pure ||
                           (op.code == Opcode::load && written_before[effects.class_of(op.memory)] <= position);
      int depth = 0;
      for (const Value operand : kernel_.operands(op)) {
        can_recompute &= origins_[operand.index].can_recompute;
        depth = std::max(depth, origins_[operand.index].depth + 1);
      }
      can_recompute &= depth <= max_recomputed_depth;
      for (const Value result : op.results()) origins_[result.index] = {segments_.size() - 1, can_recompute, depth};
    }
  }

  void find_inputs(std::size_t number) {
    Values wanted;
    const auto want = [&](const Op& op) {
      wanted.insert(wanted.end(), kernel_.operands(op).begin(), kernel_.operands(op).end());
      for (const RegionId region : op.owned_regions()) {
        wanted.insert(wanted.end(), kernel_[region].yields.begin(), kernel_[region].yields.end());
      }
    };
    Segment& segment = segments_[number];
    for (const OpId id : segment.ops) {
      want(kernel_[id]);
      for (const RegionId region : kernel_[id].owned_regions()) kernel_.walk(region, want);
    }
    std::unordered_set<std::uint32_t> seen;
    while (!wanted.empty()) {
      const Value value = wanted.back();
      wanted.pop_back();
      const Origin origin = origins_[value.index];
      if (kernel_[value].region != Function::body || origin.segment == number || !seen.insert(value.index).second)
        continue;
      if (origin.can_recompute) {
        segment.recomputed.push_back(kernel_[value].op);
        want(kernel_[kernel_[value].op]);
        continue;
      }
      segment.imports.push_back(value);
      if (spills_[value.index]) continue;
      spills_[value.index] = {static_cast<std::uint32_t>(memories_.size())};
      memories_.push_back({.space = Space::frame,
                           .scalar = kernel_.type(value).scalar,
                           .layout = Layout::row_major(std::array<std::int64_t, 1>{1})});
      segments_[origin.segment].exports.push_back(value);
    }
    // An op is always made after its operands.
    std::ranges::sort(segment.recomputed, [](OpId a, OpId b) { return a.index < b.index; });
  }

  std::int64_t place_frame() {
    std::int64_t bytes = 0;
    for (Memory& memory : memories_) {
      if (memory.space != Space::frame) continue;
      const std::int64_t alignment = memory.layout.span() > 1 ? cache_line_bytes : byte_size(memory.scalar);
      memory.slot = kernel_.slot_count;
      memory.byte_offset = (bytes + alignment - 1) / alignment * alignment;
      bytes = memory.byte_offset + (memory.layout.span() * byte_size(memory.scalar));
    }
    return bytes;
  }

  const Function& kernel_;
  std::vector<Memory> memories_;
  std::vector<Segment> segments_;
  std::vector<Origin> origins_;
  std::vector<MemoryId> spills_;
};

}  // namespace

SplitKernel split_tasks(const Function& kernel) { return Splitter(kernel).run(); }

}  // namespace raddle::passes
