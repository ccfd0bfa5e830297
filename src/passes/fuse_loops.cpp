// Loops are held back in a chain until something must come after them. Whatever stands between two loops and has
// nothing to do with the first goes ahead of the chain.
#include <algorithm>
#include <map>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/ownership.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// A longer body gains little, and its tasks could no longer be compiled side by side.
constexpr int max_ops = 400;

/// What some loops do to one alias class.
struct Use {
  bool writes = false;
  std::optional<Ownership> ownership;
};

struct Summary {
  std::map<AliasClass, Use> uses;
  int ops = 0;
  /// A loop with an inner loop may want a schedule that would not suit another, and one with a name is to be timed.
  bool is_plain = true;
};

class Fuser : public Rewriter {
 public:
  explicit Fuser(const Function& function) : Rewriter(function), effects_(function) {}

 private:
  Values rewrite_region(RegionId region) override {
    const Values yields = Rewriter::rewrite_region(region);
    if (region == Function::body) emit_chain();
    return yields;
  }

  void rewrite(const Op& op) override {
    if (out.depth() > 0) return copy(op);
    if (op.code == Opcode::parallel) return add_loop(op);
    if (!can_go_first(op)) emit_chain();
    copy(op);
  }

  [[nodiscard]] bool can_go_first(const Op& op) const {
    if (op.code != Opcode::load && op.code != Opcode::store) return info(op.code).effect == Effect::pure;
    const auto use = chained_.uses.find(effects_.class_of(op.memory));
    return use == chained_.uses.end() || (op.code == Opcode::load && !use->second.writes);
  }

  [[nodiscard]] Summary summarise(const Op& loop) const {
    Summary summary{.is_plain = !is_named(source, loop) && !LoopHints::unpack(loop.immediate).cooperative};
    std::map<AliasClass, std::vector<const Op*>> accesses;
    source.walk(loop.regions[0], [&](const Op& op) {
      ++summary.ops;
      summary.is_plain &= !op.is_loop() && !needs_own_thread(source, op);
      if (touches_memory(op) && source[op.memory].space != Space::local)
        accesses[effects_.class_of(op.memory)].push_back(&op);
    });
    for (const auto& [which, ops] : accesses) {
      summary.uses[which] = {effects_.writes(loop.regions[0], which), find_ownership(source, loop, ops)};
    }
    return summary;
  }

  [[nodiscard]] bool can_join(const Op& loop, const Summary& summary) const {
    if (chain_.empty() || !summary.is_plain || chained_.ops + summary.ops > max_ops) return false;
    if (loop.immediate != chain_[0]->immediate ||
        !std::ranges::equal(source.operands(loop), source.operands(*chain_[0]))) {
      return false;
    }
    return std::ranges::all_of(summary.uses, [&](const auto& entry) {
      const auto& [which, later] = entry;
      const auto earlier = chained_.uses.find(which);
      return earlier == chained_.uses.end() || !(later.writes || earlier->second.writes) ||
             (later.ownership && later.ownership == earlier->second.ownership);
    });
  }

  void add_loop(const Op& loop) {
    const Summary summary = summarise(loop);
    if (!can_join(loop, summary)) emit_chain();
    chain_.push_back(&loop);
    chained_.ops += summary.ops;
    for (const auto& [which, later] : summary.uses) {
      Use& use = chained_.uses.try_emplace(which, later).first->second;
      use.writes |= later.writes;
      if (use.ownership != later.ownership) use.ownership.reset();
    }
    if (!summary.is_plain) emit_chain();
  }

  void emit_chain() {
    const std::vector<const Op*> loops = std::exchange(chain_, {});
    chained_ = {};
    if (loops.empty()) return;
    const LocationId here = std::exchange(out.location, loops[0]->location);
    out.parallel(map(source.operands(*loops[0])), LoopHints::unpack(loops[0]->immediate), [&](const Values& indices) {
      for (const Op* loop : loops) {
        bind(source[loop->regions[0]].arguments, indices);
        rewrite_ops(loop->regions[0]);
      }
    });
    out.location = here;
  }

  Effects effects_;
  std::vector<const Op*> chain_;
  Summary chained_;
};

}  // namespace

Function fuse_loops(const Function& function) {
  const auto is_concurrent = [&](const Op& op) {
    return op.code == Opcode::parallel && LoopHints::unpack(op.immediate).concurrent;
  };
  // The user has then said which loops wait for which.
  return std::ranges::any_of(function.ops, is_concurrent) ? function : Fuser(function).run();
}

}  // namespace raddle::passes
