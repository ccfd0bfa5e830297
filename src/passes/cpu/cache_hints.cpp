#include "passes/cpu/cache_hints.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/cache_line.h"
#include "ir/rewriter.h"
#include "passes/affine.h"
#include "passes/cpu/row_walks.h"
#include "passes/effects.h"
#include "passes/formulae.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int prefetch_bytes = 1024;
/// A smaller array may well be in a core's own cache already.
constexpr std::int64_t least_bytes_to_prefetch = std::int64_t{1} << 20;
/// Longer bursts of prefetches measured slower than none.
constexpr std::int64_t max_step_bytes = std::int64_t{4} * cache_line_bytes;
constexpr std::int64_t max_prefetches_a_turn = 12;
/// With no more ops for each line, the loads in flight already reach as far as the prefetches would.
constexpr std::int64_t few_ops_a_line = 8;

bool is_large_array(const Memory& memory) {
  return memory.space == Space::argument &&
         memory.span_bound().value_or(least_bytes_to_prefetch) * byte_size(memory.scalar) >= least_bytes_to_prefetch;
}

class Hinter : public Rewriter {
 public:
  Hinter(const Function& task, const Target& target)
      : Rewriter(task), target_(target), effects_(task), is_read_(effects_.class_count()) {
    task.walk(Function::body, [&](const Op& op) {
      if (touches_memory(op) && op.result_count > 0) is_read_[effects_.class_of(op.memory)] = true;
      if (op.code == Opcode::store_lanes && task.constant(task.operand(op, 1)) == 1) {
        stored_[base_of(op)] += task.type(task.operand(op, 0)).lanes;
      }
      if (op.code == Opcode::claim) gangs_ = task.operand(op, 0);
      orders_memory_ |= op.code == Opcode::atomic || op.code == Opcode::external;
    });
  }

 private:
  /// A memory and an offset.
  using Base = std::pair<std::uint32_t, std::uint32_t>;

  struct Sweep {
    const Op* leader = nullptr;
    std::int64_t lines = 0;  ///< That it enters in a turn.
  };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::for_) {
      prefetch_rows(op);
      if (gangs_) find_sweeps(op);
    }
    if (op.is_loop() && gangs_) locate_next_rows(op);
    if (const auto rows = next_rows_.find(&op); rows != next_rows_.end()) rows->second.prefetch();
    if (op.code == Opcode::store_lanes && can_stream(op)) return stream(op);
    copy_with_prefetch(op);
  }

  /// Once for each array, since its other gathers are likely of the same rows.
  void locate_next_rows(const Op& loop) {
    std::set<std::uint32_t> arrays;
    for (const RowWalk& walk : find_row_walks(source, loop)) {
      const MemoryId array = walk.gather->memory;
      if (!is_large_array(source[array]) || !arrays.insert(array.index).second) continue;
      next_rows_.try_emplace(walk.gather, source, walk, out, [this](Value old) { return map(old); });
    }
  }

  /// Finds the vector accesses that move steadily through a large array, and of each offset picks the foremost.
  void find_sweeps(const Op& loop) {
    const Region& body = source[loop.regions[0]];
    std::map<Base, Sweep> sweeps;
    for (const OpId id : body.ops) {
      const Op& op = source[id];
      if (op.code != Opcode::load_lanes && op.code != Opcode::store_lanes) continue;
      const Memory& memory = source[op.memory];
      const Value offset = source.subscript(op)[0];
      if (!is_large_array(memory) || source.type(offset).is_vector()) continue;
      const std::int64_t step = step_of(source, offset, body.arguments[0]) * byte_size(memory.scalar);
      if (step <= 0 || step > max_step_bytes) continue;
      Sweep& sweep = sweeps[base_of(op)];
      if (sweep.leader == nullptr || op.immediate > sweep.leader->immediate) {
        sweep = {&op, (step + cache_line_bytes - 1) / cache_line_bytes};
      }
    }
    std::int64_t lines = 0;
    for (const auto& entry : sweeps) lines += entry.second.lines;
    if (lines > max_prefetches_a_turn || runs_ahead_by_itself(body, lines)) return;
    for (const auto& entry : sweeps) lines_to_prefetch_[entry.second.leader] = entry.second.lines;
  }

  /// A short turn that only reads, as in a sum. Prefetching for one can cost a third of its speed.
  [[nodiscard]] bool runs_ahead_by_itself(const Region& body, std::int64_t lines) const {
    return std::ssize(body.ops) <= few_ops_a_line * lines && std::ranges::none_of(body.ops, [&](OpId id) {
             const Op& op = source[id];
             return op.regions[0] || (writes_memory(op) && source[op.memory].space != Space::local);
           });
  }

  void copy_with_prefetch(const Op& op) {
    copy(op);
    const auto found = lines_to_prefetch_.find(&op);
    if (found == lines_to_prefetch_.end()) return;
    const Value offset = map(source.subscript(op)[0]);
    for (std::int64_t line = 0; line < found->second; ++line) {
      const std::int64_t ahead = (prefetch_bytes + (line * cache_line_bytes)) / byte_size(source[op.memory].scalar);
      out.emit(Opcode::prefetch, {}, {&offset, 1}, {op.immediate + ahead, op.memory});
    }
  }

  void prefetch_rows(const Op& loop) {
    const Value begin = source.operand(loop, 0);
    if (source.match(begin, Opcode::load) == nullptr) return;
    const Region& body = source[loop.regions[0]];
    for (const OpId id : body.ops) {
      const Op& op = source[id];
      if (op.code != Opcode::load || source[op.memory].space != Space::argument) continue;
      const std::vector<Affine::Term> terms = Affine::of(source, source.operand(op, 0)).terms;
      if (terms.size() != 1 || terms[0].value != body.arguments[0]) continue;
      const Value first = out.apply(Opcode::mul, map(begin), static_cast<std::int64_t>(terms[0].coefficient));
      out.emit(Opcode::prefetch, {}, {&first, 1}, {prefetch_bytes / byte_size(source[op.memory].scalar), op.memory});
    }
  }

  [[nodiscard]] int bytes_of(const Op& op) const {
    const Type type = source.type(source.operand(op, 0));
    return type.lanes * byte_size(type.scalar);
  }

  /// Only whole lines gain, and an atomic may be there to publish the stores before it.
  [[nodiscard]] bool can_stream(const Op& op) const {
    const Memory& memory = source[op.memory];
    return gangs_ && !orders_memory_ && memory.space == Space::argument && memory.scalar != Scalar::u1 &&
           !is_read_[effects_.class_of(op.memory)] && source.constant(source.operand(op, 1)) == 1 &&
           !source.type(source.operand(op, 2)).is_vector() && bytes_of(op) >= cache_line_bytes && is_dense(op);
  }

  /// Whether each gang's stores from this offset follow straight after those of the gang before.
  [[nodiscard]] bool is_dense(const Op& op) const {
    const std::uint64_t scalars = stored_.at(base_of(op));
    return std::ranges::any_of(Affine::of(source, source.operand(op, 2)).terms, [&](const Affine::Term& term) {
      return !source[term.value].op && term.coefficient == scalars;
    });
  }

  [[nodiscard]] Base base_of(const Op& op) const { return {op.memory.index, source.subscript(op)[0].index}; }

  void stream(const Op& op) {
    using enum Opcode;
    const Memory& memory = source[op.memory];
    const Values operands = map(source.operands(op));
    const Value address = address_in(out, memory, operands[2], op.immediate);
    const Value is_aligned = out.apply(eq, out.apply(bit_and, address, bytes_of(op) - 1), 0);
    const auto gang_bytes = static_cast<std::int64_t>(stored_.at(base_of(op))) * byte_size(memory.scalar);
    const Value is_large = out.apply(lt, {out.integer(Scalar::i64, target_.cache_bytes / gang_bytes), map(gangs_)});
    out.if_(
        out.apply(bit_and, {is_large, is_aligned}),
        [&] {
          out.emit(stream_lanes, {}, std::array{operands[0], operands[2]}, op);
          return Values{};
        },
        [&] {
          copy_with_prefetch(op);
          return Values{};
        });
  }

  const Target& target_;
  Effects effects_;
  std::vector<bool> is_read_;             ///< By alias class.
  Value gangs_;                           ///< How many the task's loop has.
  std::map<Base, std::uint64_t> stored_;  ///< How many scalars whole vectors store from there.
  std::map<const Op*, std::int64_t> lines_to_prefetch_;
  std::map<const Op*, NextRows> next_rows_;  ///< By gather.
  bool orders_memory_ = false;
};

}  // namespace

Function add_cache_hints(const Function& task, const Target& target) { return Hinter(task, target).run(); }

}  // namespace raddle::passes
