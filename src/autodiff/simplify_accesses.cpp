#include <algorithm>
#include <map>

#include "autodiff/transforms.h"
#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/ownership.h"

namespace raddle::autodiff {
namespace {

using namespace ir;
using passes::AliasClass;

/// For each alias class. It bounds the time that an access takes.
constexpr std::size_t max_remembered = 64;

class Simplifier : public Rewriter {
 public:
  Simplifier(const Function& function, const Arrays& arrays)
      : Rewriter(function), arrays_(arrays), effects_(function) {}

 private:
  struct Known {
    MemoryId memory;
    Values subscript;
    Value value;
    RegionId region;
  };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::load) return bind(op.result(), load(op));
    if (op.code == Opcode::store) return store(op, map(source.operand(op, 0)));
    if (op.code == Opcode::atomic && should_expand(op)) {
      bind(op.result(), load(op));
      if (op.combiner == Opcode::keep) return;
      return store(op, out.combine(op.combiner, map(op.result()), map(source.data(op))));
    }
    if (op.code == Opcode::parallel) find_shared(op);
    if (op.code == Opcode::parallel || op.is_loop()) {
      for (const AliasClass which : effects_.written(op.regions[0])) known_.erase(which);
    }
    if (effects_.synchronises(op) && op.code != Opcode::if_) known_.clear();
    for (const AliasClass which : effects_.written(op)) known_.erase(which);
    copy(op);
    if (op.code == Opcode::parallel) shared_.clear();
  }

  void find_shared(const Op& loop) {
    std::map<AliasClass, std::vector<const Op*>> classes;
    source.walk(loop.regions[0], [&](const Op& op) {
      if (!passes::touches_memory(op) || source[op.memory].space == Space::local) return;
      classes[effects_.class_of(op.memory)].push_back(&op);
    });
    for (const auto& [which, accesses] : classes) {
      if (source.holds(loop, Opcode::call) || !passes::find_ownership(source, loop, accesses)) shared_.insert(which);
    }
  }

  [[nodiscard]] bool should_expand(const Op& atomic) const {
    const bool is_sum = atomic.combiner == Opcode::add && !effects_.is_used(atomic.result());
    return is_float(source[atomic.memory].scalar) && !is_sum && out.root_depth() == 0 &&
           !shared_.contains(effects_.class_of(atomic.memory));
  }

  Value load(const Op& op) {
    const Values subscript = map(source.subscript(op));
    for (const Known& known : known_[effects_.class_of(op.memory)]) {
      if (known.memory == op.memory && known.subscript == subscript && out.is_open(known.region)) return known.value;
    }
    const Value value = out.load(op.memory, subscript);
    remember(op.memory, subscript, value);
    return value;
  }

  void store(const Op& op, Value value) {
    const Values subscript = map(source.subscript(op));
    out.store(op.memory, subscript, value);
    std::erase_if(known_[effects_.class_of(op.memory)],
                  [&](const Known& known) { return known.memory != op.memory || may_meet(known, subscript); });
    // A derivative must not get past an array that has no place for it merely because the load is near.
    const Memory& memory = source[op.memory];
    if (memory.space != Space::argument || !is_float(memory.scalar) || arrays_.differentiable.contains(memory.slot)) {
      remember(op.memory, subscript, value);
    }
  }

  [[nodiscard]] bool may_meet(const Known& known, const Values& subscript) const {
    if (!passes::has_distinct_cells(source[known.memory])) return true;
    return std::ranges::equal(known.subscript, subscript, [&](Value a, Value b) {
      return out.range(a).low <= out.range(b).high && out.range(b).low <= out.range(a).high;
    });
  }

  void remember(MemoryId memory, const Values& subscript, Value value) {
    // A store to such a cell may be rounded or dropped, and a deactivation may zero it.
    if (source[memory].space == Space::argument && arrays_.stand_ins.by_slot.contains(source[memory].slot)) return;
    std::vector<Known>& known = known_[effects_.class_of(memory)];
    if (known.size() == max_remembered) known.erase(known.begin());
    known.push_back({memory, subscript, value, out.region_at(out.depth())});
  }

  const Arrays& arrays_;
  passes::Effects effects_;
  /// The classes that iterations of the current parallel loop may share.
  std::set<AliasClass> shared_;
  std::map<AliasClass, std::vector<Known>> known_;
};

}  // namespace

Function simplify_accesses(const Function& function, const Arrays& arrays) {
  return Simplifier(function, arrays).run();
}

}  // namespace raddle::autodiff
