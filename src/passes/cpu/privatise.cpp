#include "passes/cpu/privatise.h"

#include <algorithm>
#include <map>

#include "ir/rewriter.h"
#include "passes/accumulators.h"
#include "passes/cost.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr double cycles_per_atomic = 20;
constexpr double cycles_to_clear_and_merge_a_scalar = 1;
constexpr double cycles_for_two_more_tasks = 5000;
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
    for (const auto& [target, combiner] : scattered) {
      if (!pays(loop, {target})) continue;
      const std::int64_t pitch = pitch_for(source.memories[target]);
      const MemoryId memory = find_room(source.memories[target].scalar, pitch * workers_);
      if (memory) clear(copies_[target] = {memory, combiner, pitch});
    }
    copy(loop);
    for (const auto& [target, copies] : copies_) merge({target}, copies);
    copies_.clear();
  }

  [[nodiscard]] bool pays(const Op& loop, MemoryId target) const {
    const Memory& memory = source[target];
    if (workers_ == 1 || !memory.span_bound()) return false;
    const std::int64_t span = *memory.span_bound();
    const double updates = estimate_turns(source, loop) * estimate(source, loop.regions[0], [&](const Op& op) {
                             return op.code == Opcode::accumulate && op.memory == target ? 1 : 0;
                           });
    return updates * cycles_per_atomic / workers_ >
           (static_cast<double>(span) * cycles_to_clear_and_merge_a_scalar) + cycles_for_two_more_tasks;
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

  void clear(const Copies& copies) {
    const Scalar scalar = out.function()[copies.memory].scalar;
    over(copies.pitch * workers_, [&](const Values& offset) {
      out.store(copies.memory, offset, out.constant(scalar, identity(copies.combiner, scalar)));
    });
  }

  void merge(MemoryId target, const Copies& copies) {
    over(*source[target].span_bound(), [&](const Values& offset) {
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

  void over(std::int64_t count, const Builder::ParallelBody& body) {
    out.parallel({out.integer(Scalar::i32, 0), out.integer(Scalar::i32, count)}, {}, body);
  }

  int workers_;
  std::vector<MemoryId> rooms_;
  std::int64_t bytes_ = 0;
  std::map<std::uint32_t, Copies> copies_;  ///< By target, for the current loop.
};

}  // namespace

Function privatise_scatters(const Function& kernel, const Target& target) { return Privatiser(kernel, target).run(); }

}  // namespace raddle::passes
