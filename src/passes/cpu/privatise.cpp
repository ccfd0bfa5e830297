#include "passes/cpu/privatise.h"

#include <algorithm>
#include <map>

#include "ir/rewriter.h"
#include "passes/accumulators.h"
#include "passes/cost.h"
#include "passes/formulae.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr double cycles_per_atomic = 20;
constexpr double cycles_to_clear_and_merge_a_scalar = 1;
constexpr double cycles_for_two_more_tasks = 5000;
constexpr std::int64_t always_cheap_span = 4096;
/// For all of a kernel's copies: 64 MB and their gaps.
constexpr std::int64_t max_bytes = std::int64_t{72} << 20;

class Privatiser : public Rewriter {
 public:
  Privatiser(const Function& kernel, const Target& target) : Rewriter(kernel), workers_(target.workers) {}

 private:
  struct Copies {
    MemoryId memory;
    Opcode combiner = Opcode::add;
    std::int64_t pitch = 0;  ///< From one worker's copy to the next.
  };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::parallel) return rewrite_loop(op);
    const auto found = op.code == Opcode::accumulate ? copies_.find(op.memory.index) : copies_.end();
    if (found == copies_.end()) return copy(op);
    const Value start = out.apply(Opcode::mul, out.pure(Opcode::worker_index, Scalar::i32), found->second.pitch);
    const std::array operands{map(source.operand(op, 0)), out.apply(Opcode::add, {start, map(source.operand(op, 1))})};
    out.emit(Opcode::accumulate, {}, operands, {op.immediate, found->second.memory, op.combiner});
  }

  void rewrite_loop(const Op& loop) {
    // A fixed address is better served by an accumulator in registers.
    std::map<std::uint32_t, Opcode> scattered;
    source.walk(loop.regions[0], [&](const Op& op) {
      if (op.code == Opcode::accumulate && source[source.operand(op, 1)].region)
        scattered[op.memory.index] = op.combiner;
    });
    const Values bounds = map(source.operands(loop));
    const Value count = scattered.empty() ? Value{} : product_of_extents(out, axes_of(out, bounds));
    std::map<std::uint32_t, Copies> always;
    std::int64_t needed = 0;
    for (const auto& [target, combiner] : scattered) {
      const std::optional<std::int64_t> least = least_iterations(loop, {target});
      if (!least || *least > out.range(count).high) continue;
      const std::int64_t pitch = pitch_for(source.memories[target]);
      const MemoryId memory = find_room(source.memories[target].scalar, pitch * workers_);
      if (!memory) continue;
      copies_[target] = {memory, combiner, pitch};
      if (*least <= out.range(count).low || *source.memories[target].span_bound() <= always_cheap_span) {
        always[target] = copies_[target];
      } else {
        needed = std::max(needed, *least);
      }
    }

    // Where only the launch can tell whether the copies pay, the body comes in two forms.
    const Value pays =
        needed > 0 ? out.apply(Opcode::le, {out.integer(Scalar::i64, needed), count}) : out.boolean(true);
    const auto is_used = [&](std::uint32_t target) { return always.contains(target) ? out.boolean(true) : pays; };
    const std::map<std::uint32_t, Copies> all = copies_;
    for (const auto& [target, copies] : all) clear(copies, is_used(target));
    out.parallel(bounds, LoopHints::unpack(loop.immediate), [&](const Values& indices) {
      bind(source[loop.regions[0]].arguments, indices);
      const auto body_with = [&](const std::map<std::uint32_t, Copies>& used) {
        copies_ = used;
        return rewrite_region(loop.regions[0]);
      };
      out.if_(pays, [&] { return body_with(all); }, [&] { return body_with(always); });
    });
    for (const auto& [target, copies] : all) merge({target}, copies, is_used(target));
    copies_.clear();
  }

  /// From which copies of the target repay their clearing and merging; nothing if it can have none.
  [[nodiscard]] std::optional<std::int64_t> least_iterations(const Op& loop, MemoryId target) const {
    const std::optional<std::int64_t> span = source[target].span_bound();
    if (workers_ == 1 || !span) return std::nullopt;
    const double updates = estimate(source, loop.regions[0], [&](const Op& op) {
      return op.code == Opcode::accumulate && op.memory == target ? 1 : 0;
    });
    const double cost = (static_cast<double>(*span) * cycles_to_clear_and_merge_a_scalar) + cycles_for_two_more_tasks;
    return static_cast<std::int64_t>(cost * workers_ / (std::max(updates, 1.0) * cycles_per_atomic)) + 1;
  }

  static std::int64_t pitch_for(const Memory& target) {
    // The gap keeps workers off each other's cache lines, and the copies of a cell out of one cache set.
    constexpr std::int64_t gap = 64;
    return ((*target.span_bound() / gap) + 2) * gap;
  }

  /// A memory that an earlier loop has done with, or else a new one; none if that would take too much.
  MemoryId find_room(Scalar scalar, std::int64_t size) {
    for (const MemoryId room : rooms_) {
      const bool is_taken =
          std::ranges::any_of(copies_, [&](const auto& entry) { return entry.second.memory == room; });
      if (!is_taken && out.function()[room].scalar == scalar && out.function()[room].layout.span() >= size) return room;
    }
    if (bytes_ + (size * byte_size(scalar)) > max_bytes) return {};
    bytes_ += size * byte_size(scalar);
    rooms_.push_back(out.add_memory(Space::frame, scalar, size));
    out.function().memories.back().per_worker = true;
    return rooms_.back();
  }

  void clear(const Copies& copies, Value is_used) {
    const Scalar scalar = out.function()[copies.memory].scalar;
    over(copies.pitch * workers_, is_used, [&](const Values& offset) {
      out.store(copies.memory, offset, out.constant(scalar, identity(copies.combiner, scalar)));
    });
  }

  void merge(MemoryId target, const Copies& copies, Value is_used) {
    over(*source[target].span_bound(), is_used, [&](const Values& offset) {
      const auto add_worker = [&](Value worker, const Values& total) {
        const Value cell = out.apply(Opcode::add, {out.apply(Opcode::mul, worker, copies.pitch), offset[0]});
        return Values{out.apply(copies.combiner, {total[0], out.load(copies.memory, {&cell, 1})})};
      };
      const Value total = out.for_(out.integer(Scalar::i32, 1), out.integer(Scalar::i32, workers_),
                                   {out.load(copies.memory, offset)}, add_worker)[0];
      out.if_(differs_from_identity(out, copies.combiner, total),
              [&] { out.store(target, offset, out.apply(copies.combiner, {out.load(target, offset), total})); });
    });
  }

  void over(std::int64_t count, Value runs, const Builder::ParallelBody& body) {
    const Value zero = out.integer(Scalar::i32, 0);
    out.parallel({zero, out.select(runs, out.integer(Scalar::i32, count), zero)}, {}, body);
  }

  int workers_;
  std::vector<MemoryId> rooms_;
  std::int64_t bytes_ = 0;
  std::map<std::uint32_t, Copies> copies_;  ///< By target, for the current loop.
};

}  // namespace

Function privatise_scatters(const Function& kernel, const Target& target) { return Privatiser(kernel, target).run(); }

}  // namespace raddle::passes
