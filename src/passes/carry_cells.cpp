#include <algorithm>
#include <map>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Of one array. More would not fit in registers.
constexpr std::size_t most_cells = 64;

/// What a loop does to one cell. A sure access is made on every turn that begins.
struct Cell {
  const Op* sure_access = nullptr;
  bool is_stored = false;
  bool is_surely_stored = false;
  MemoryId variable;
};

/// Of one alias class, by their constant subscripts.
using Cells = std::map<std::vector<std::int64_t>, Cell>;

std::vector<std::int64_t> constant_subscripts(const Function& function, const Op& access) {
  std::vector<std::int64_t> constants;
  for (const Value index : function.subscript(access)) {
    if (function.constant(index)) constants.push_back(function[index].range.low);
  }
  return constants;
}

/// Whether the two are of one array, and their subscripts differ in nothing but constants.
bool are_comparable(const Function& function, const Op& a, const Op& b) {
  return a.memory == b.memory &&
         std::ranges::equal(function.subscript(a), function.subscript(b),
                            [&](Value x, Value y) { return x == y || (function.constant(x) && function.constant(y)); });
}

/// The cells that variables can stand for while a `for` loop runs.
class CellFinder {
 public:
  CellFinder(const Function& function, const Effects& effects, const Op& loop)
      : function_(function), effects_(effects) {
    visit(loop.regions[0], true);
  }

  [[nodiscard]] std::map<AliasClass, Cells> cells() const {
    // To touch a cell that the loop would not could fault, and to write one that it would only read could race.
    const auto is_sure = [](const auto& entry) {
      return entry.second.sure_access != nullptr && entry.second.is_stored == entry.second.is_surely_stored;
    };
    const auto is_stored = [](const auto& entry) { return entry.second.is_stored; };
    std::map<AliasClass, Cells> found;
    for (const auto& [which, use] : uses_) {
      if (!use.is_fixed || use.cells.size() > most_cells) continue;
      if (std::ranges::all_of(use.cells, is_sure) && std::ranges::any_of(use.cells, is_stored))
        found[which] = use.cells;
    }
    return found;
  }

 private:
  struct Use {
    const Op* first;
    bool is_fixed = true;
    Cells cells;
  };

  void visit(RegionId region, bool is_sure) {
    inside_.push_back(region);
    for (const OpId id : function_[region].ops) {
      const Op& op = function_[id];
      is_sure &= op.code != Opcode::exit;
      for (const RegionId inner : op.owned_regions()) visit(inner, false);
      if (touches_memory(op) && function_[op.memory].space == Space::argument) note(op, is_sure);
    }
    inside_.pop_back();
  }

  void note(const Op& op, bool is_sure) {
    const auto moves = [&](Value index) { return std::ranges::count(inside_, function_[index].region) > 0; };
    Use& use = uses_.try_emplace(effects_.class_of(op.memory), Use{&op}).first->second;
    use.is_fixed = use.is_fixed && (op.code == Opcode::load || op.code == Opcode::store) &&
                   has_distinct_cells(function_[op.memory]) && are_comparable(function_, op, *use.first) &&
                   std::ranges::none_of(function_.subscript(op), moves);
    if (!use.is_fixed) return;
    Cell& cell = use.cells[constant_subscripts(function_, op)];
    if (is_sure) cell.sure_access = &op;
    cell.is_stored |= op.code == Opcode::store;
    cell.is_surely_stored |= op.code == Opcode::store && is_sure;
  }

  const Function& function_;
  const Effects& effects_;
  std::vector<RegionId> inside_;
  std::map<AliasClass, Use> uses_;
};

class Carrier : public Rewriter {
 public:
  Carrier(const Function& function, const Effects& effects) : Rewriter(function), effects_(effects) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::for_ && !effects_.synchronises(op)) return rewrite_loop(op);
    const auto found = touches_memory(op) ? carried_.find(effects_.class_of(op.memory)) : carried_.end();
    if (found == carried_.end()) return copy(op);
    const MemoryId variable = found->second.at(constant_subscripts(source, op)).variable;
    if (op.code == Opcode::load) return bind(op.result(), out.load(variable, {}));
    out.store(variable, {}, map(source.operand(op, 0)));
  }

  void rewrite_loop(const Op& loop) {
    std::vector<AliasClass> classes;
    for (auto& [which, cells] : CellFinder(source, effects_, loop).cells()) {
      if (carried_.try_emplace(which, std::move(cells)).second) classes.push_back(which);
    }
    if (classes.empty()) return copy(loop);
    const auto for_each_cell = [&](const auto& action) {
      for (const AliasClass which : classes) {
        for (auto& entry : carried_[which]) {
          const Op& access = *entry.second.sure_access;
          action(entry.second, access.memory, map(source.subscript(access)));
        }
      }
    };
    for_each_cell([&](Cell& cell, MemoryId memory, const Values&) {
      cell.variable = out.add_memory({.scalar = source[memory].scalar});
    });
    // The loop stays outside these tests, where later passes look for it.
    const Value runs = out.apply(Opcode::lt, map(source.operands(loop).first(2)));
    out.if_(runs, [&] {
      for_each_cell([&](const Cell& cell, MemoryId memory, const Values& subscript) {
        out.store(cell.variable, {}, out.load(memory, subscript));
      });
    });
    copy(loop);
    out.if_(runs, [&] {
      for_each_cell([&](const Cell& cell, MemoryId memory, const Values& subscript) {
        if (cell.is_stored) out.store(memory, subscript, out.load(cell.variable, {}));
      });
    });
    for (const AliasClass which : classes) carried_.erase(which);
  }

  const Effects& effects_;
  std::map<AliasClass, Cells> carried_;
};

}  // namespace

std::optional<Function> carry_cells(const Function& function) {
  const Effects effects(function);
  bool has_any = false;
  function.walk(Function::body, [&](const Op& op) {
    has_any = has_any || (op.code == Opcode::for_ && !CellFinder(function, effects, op).cells().empty());
  });
  if (!has_any) return std::nullopt;
  return promote_locals(Carrier(function, effects).run());
}

}  // namespace raddle::passes
