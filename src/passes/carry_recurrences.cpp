#include <algorithm>
#include <map>
#include <set>

#include "ir/rewriter.h"
#include "passes/affine.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// To one array in one turn. The bound keeps the time linear.
constexpr std::size_t most_stores = 32;

/// A load of the cell that the turn before stored.
struct Recurrence {
  const Op* load;
  const Op* store;
};

class Finder {
 public:
  Finder(const Function& function, const Effects& effects, const Op& loop)
      : function_(function), effects_(effects), body_(loop.regions[0]), turn_(function[body_].arguments[0]) {}

  std::vector<Recurrence> run() {
    std::vector<const Op*> sure_loads;
    bool is_sure = true;
    for (const OpId id : function_[body_].ops) {
      const Op& op = function_[id];
      is_sure &= op.code != Opcode::exit;
      if (op.code == Opcode::load && is_sure && function_[op.memory].space == Space::argument)
        sure_loads.push_back(&op);
      note_writes(op);
    }
    std::vector<Recurrence> found;
    for (const Op* load : sure_loads) {
      if (const Op* store = source_of(*load)) found.push_back({load, store});
    }
    return found;
  }

 private:
  enum class Relation : std::uint8_t { feeds, misses, unknown };

  void note_writes(const Op& op) {
    if (op.code == Opcode::store) return stores_[effects_.class_of(op.memory)].push_back(&op);
    std::ranges::copy(effects_.written(op), std::inserter(written_otherwise_, written_otherwise_.end()));
    for (const RegionId inner : op.owned_regions())
      std::ranges::copy(effects_.written(inner), std::inserter(written_otherwise_, written_otherwise_.end()));
  }

  /// The last store of a turn to the cell that the next loads, provided that the load comes earlier in a turn.
  [[nodiscard]] const Op* source_of(const Op& load) const {
    const AliasClass which = effects_.class_of(load.memory);
    const auto stores = stores_.find(which);
    if (stores == stores_.end() || stores->second.size() > most_stores || written_otherwise_.contains(which) ||
        !has_distinct_cells(function_[load.memory])) {
      return nullptr;
    }
    const Op* last = nullptr;
    for (const Op* store : stores->second) {
      const Relation relation = relate(*store, load);
      if (relation == Relation::unknown) return nullptr;
      if (relation == Relation::feeds) last = store;
    }
    // The ops of a region lie in the order in which they run.
    return last != nullptr && &load < last ? last : nullptr;
  }

  [[nodiscard]] Relation relate(const Op& store, const Op& load) const {
    if (store.memory != load.memory) return Relation::unknown;
    bool moves = false;
    bool is_one_turn_ahead = true;
    for (std::size_t axis = 0; axis < function_.subscript(load).size(); ++axis) {
      const Value to = function_.subscript(store)[axis];
      const Value from = function_.subscript(load)[axis];
      const Affine stored = Affine::of(function_, to);
      const Affine loaded = Affine::of(function_, from);
      const int width = bit_width(function_.type(from).scalar);
      const std::optional<std::uint64_t> step = loaded.step_along(function_, turn_);
      if (!step || function_.type(to) != function_.type(from) || stored.terms != loaded.terms) return Relation::unknown;
      const auto is_zero = [&](std::uint64_t number) { return number << (64 - width) == 0; };
      const std::uint64_t gap = stored.constant - loaded.constant;
      if (is_zero(*step) && !is_zero(gap)) return Relation::misses;
      moves |= !is_zero(*step);
      is_one_turn_ahead &= is_zero(gap - *step);
    }
    return moves && is_one_turn_ahead ? Relation::feeds : Relation::unknown;
  }

  const Function& function_;
  const Effects& effects_;
  RegionId body_;
  Value turn_;
  std::map<AliasClass, std::vector<const Op*>> stores_;
  std::set<AliasClass> written_otherwise_;
};

using Loops = std::map<const Op*, std::vector<Recurrence>>;

class Carrier : public Rewriter {
 public:
  Carrier(const Function& function, const Loops& loops) : Rewriter(function), loops_(loops) {}

 private:
  void rewrite(const Op& op) override {
    if (loops_.contains(&op)) return rewrite_loop(op);
    const auto found = variables_.find(&op);
    if (found == variables_.end()) return copy(op);
    if (op.code == Opcode::load) return bind(op.result(), out.load(found->second, {}));
    out.store(found->second, {}, map(source.operand(op, 0)));
    copy(op);
  }

  void rewrite_loop(const Op& loop) {
    const Values bounds = map(source.operands(loop).first(2));
    bind(source[loop.regions[0]].arguments[0], bounds[0]);
    out.if_(out.apply(Opcode::lt, bounds), [&] {
      for (const auto [load, store] : loops_.at(&loop)) {
        if (!variables_.contains(store)) variables_[store] = variable_for(*load);
        variables_[load] = variables_[store];
      }
    });
    copy(loop);
  }

  /// It starts with what the first turn would load.
  MemoryId variable_for(const Op& load) {
    Values subscript;
    for (const Value index : source.subscript(load)) {
      subscript.push_back(Affine::of(source, index).emit(out, source.type(index), [&](Value old) { return map(old); }));
    }
    const MemoryId variable = out.add_memory({.scalar = source[load.memory].scalar});
    out.store(variable, {}, out.load(load.memory, subscript));
    return variable;
  }

  const Loops& loops_;
  std::map<const Op*, MemoryId> variables_;
};

}  // namespace

std::optional<Function> carry_recurrences(const Function& function) {
  const Effects effects(function);
  Loops loops;
  function.walk(Function::body, [&](const Op& op) {
    if (op.code != Opcode::for_ || effects.synchronises(op)) return;
    if (std::vector<Recurrence> found = Finder(function, effects, op).run(); !found.empty())
      loops[&op] = std::move(found);
  });
  if (loops.empty()) return std::nullopt;
  return promote_locals(Carrier(function, loops).run());
}

}  // namespace raddle::passes
