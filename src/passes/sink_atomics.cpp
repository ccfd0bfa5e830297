#include <algorithm>
#include <map>

#include "ir/rewriter.h"
#include "passes/accumulators.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// For each class that a region touches, one of its atomics if that is all the region does to it, and they are alike.
using Updates = std::map<AliasClass, const Op*>;

class Sinker : public Rewriter {
 public:
  explicit Sinker(const Function& function)
      : Rewriter(function), effects_(function), updates_(function.regions.size()) {
    survey(Function::body);
  }

 private:
  struct Partial {
    const Op* atomic;
    MemoryId total;
  };

  struct Loop {
    const Op* op;
    int depth;  ///< Of the region that holds it.
    std::map<std::vector<std::uint32_t>, Partial> partials;
  };

  [[nodiscard]] bool can_wait(const Op& op) const {
    if (op.code != Opcode::atomic || effects_.synchronises(op)) return false;
    return can_reorder(source, op.combiner, source[op.memory].scalar);
  }

  const Updates& survey(RegionId region) {
    Updates& updates = updates_[region.index];
    const auto note = [&](AliasClass which, const Op* op) {
      const Op*& first = updates.try_emplace(which, op).first->second;
      if (op == nullptr || first == nullptr || op->combiner != first->combiner || op->memory != first->memory)
        first = nullptr;
    };
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      if (touches_memory(op)) note(effects_.class_of(op.memory), can_wait(op) ? &op : nullptr);
      for (const RegionId inner : op.owned_regions()) {
        for (const auto& [which, update] : survey(inner)) note(which, update);
      }
    }
    return updates;
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::atomic && sink(op)) return;
    if (op.code != Opcode::for_ || effects_.synchronises(op)) return copy(op);
    loops_.push_back({&op, out.depth(), {}});
    copy(op);
    for (const auto& entry : loops_.back().partials) {
      const Op& atomic = *entry.second.atomic;
      const Value total = out.load(entry.second.total, {});
      out.if_(differs_from_identity(out, atomic.combiner, total),
              [&] { out.atomic(atomic.combiner, atomic.memory, map(source.subscript(atomic)), total); });
    }
    loops_.pop_back();
  }

  /// Moves the update after the outermost loop that allows it, if any does.
  bool sink(const Op& op) {
    std::vector<std::uint32_t> cell{op.memory.index};
    int needed = 0;
    for (const Value index : map(source.subscript(op))) {
      cell.push_back(index.index);
      needed = std::max(needed, out.depth(index));
    }
    const auto loop = std::ranges::find_if(loops_, [&](const Loop& around) {
      return around.depth >= needed &&
             updates_[around.op->regions[0].index].at(effects_.class_of(op.memory)) != nullptr;
    });
    if (loop == loops_.end()) return false;

    Partial& partial = loop->partials[cell];
    if (!partial.total) {
      const Scalar type = source[op.memory].scalar;
      const Builder::AtDepth before_loop(out, loop->depth);
      partial = {&op, out.add_memory({.scalar = type})};
      out.store(partial.total, {}, out.constant(type, identity(op.combiner, type)));
    }
    out.atomic(op.combiner, partial.total, {}, map(source.operand(op, 0)));
    return true;
  }

  Effects effects_;
  std::vector<Updates> updates_;  ///< By region.
  std::vector<Loop> loops_;
};

}  // namespace

Function sink_atomics(const Function& function) { return promote_locals(Sinker(function).run()); }

}  // namespace raddle::passes
