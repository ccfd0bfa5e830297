#include <algorithm>
#include <map>
#include <ranges>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/loops.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Of one array. More would not fit in registers.
constexpr std::size_t most_cells = 64;

/// What a loop does to one cell. A sure access is made on every turn that begins.
struct Cell {
  const Op* access = nullptr;
  bool is_sure = false;
  bool is_read = false;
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

bool is_in_range(const Function& function, const Op& access) {
  const Layout& layout = function[access.memory].layout;
  return layout.is_static() &&
         std::ranges::equal(function.subscript(access), layout.axes, [&](Value index, const Layout::Axis& axis) {
           return function[index].range.within({axis.origin, axis.origin + axis.extent() - 1});
         });
}

/// The cells that variables can stand for while a loop runs.
class CellFinder {
 public:
  CellFinder(const Function& function, const Effects& effects, const Op& loop, bool is_isolated)
      : function_(function), effects_(effects), body_(loop.regions[0]), is_isolated_(is_isolated) {
    visit(body_, true);
  }

  [[nodiscard]] std::map<AliasClass, Cells> cells() const {
    std::map<AliasClass, Cells> found;
    for (const auto& [which, use] : uses_) {
      if (use.is_fixed && use.cells.size() <= most_cells && can_carry(use.cells)) found[which] = use.cells;
    }
    return found;
  }

 private:
  struct Use {
    const Op* first;
    bool is_fixed = true;
    Cells cells;
  };

  /// To touch a cell that the loop would not could fault, and to write one that it would only read could race.
  [[nodiscard]] bool can_carry(const Cells& by_subscript) const {
    const auto cells = std::views::values(by_subscript);
    // Isolated iterations can both read and write an array only if each keeps to cells of its own.
    const bool are_owned = is_isolated_ && std::ranges::any_of(cells, &Cell::is_read);
    const auto is_safe = [&](const Cell& cell) {
      // A flag that is loaded and stored back becomes 1, whatever its byte was.
      if (cell.is_stored != cell.is_surely_stored && function_[cell.access->memory].scalar == Scalar::u1) return false;
      return are_owned ? cell.is_sure || is_in_range(function_, *cell.access)
                       : cell.is_sure && cell.is_stored == cell.is_surely_stored;
    };
    return std::ranges::any_of(cells, &Cell::is_stored) && std::ranges::all_of(cells, is_safe);
  }

  void visit(RegionId region, bool is_sure) {
    for (const OpId id : function_[region].ops) {
      const Op& op = function_[id];
      is_sure &= op.code != Opcode::exit;
      for (const RegionId inner : op.owned_regions()) visit(inner, false);
      if (touches_memory(op) && function_[op.memory].space == Space::argument) note(op, is_sure);
    }
  }

  void note(const Op& op, bool is_sure) {
    const auto moves = [&](Value index) { return is_inside(function_, index, body_); };
    Use& use = uses_.try_emplace(effects_.class_of(op.memory), Use{&op}).first->second;
    use.is_fixed = use.is_fixed && (op.code == Opcode::load || op.code == Opcode::store) &&
                   has_distinct_cells(function_[op.memory]) && are_comparable(function_, op, *use.first) &&
                   std::ranges::none_of(function_.subscript(op), moves);
    if (!use.is_fixed) return;
    Cell& cell = use.cells[constant_subscripts(function_, op)];
    cell.access = &op;
    cell.is_sure |= is_sure;
    cell.is_read |= op.code == Opcode::load && effects_.is_used(op.result());
    cell.is_stored |= op.code == Opcode::store;
    cell.is_surely_stored |= op.code == Opcode::store && is_sure;
  }

  const Function& function_;
  const Effects& effects_;
  RegionId body_;
  bool is_isolated_;
  std::map<AliasClass, Use> uses_;
};

using Loops = std::map<const Op*, std::map<AliasClass, Cells>>;

void find_loops(const Function& function, const Effects& effects, RegionId region, bool is_isolated, Loops& loops) {
  for (const OpId id : function[region].ops) {
    const Op& op = function[id];
    // Unless it is isolated, a `while` may be waiting for another iteration.
    if (op.code == Opcode::for_ ? !effects.synchronises(op) : op.code == Opcode::while_ && is_isolated) {
      if (auto cells = CellFinder(function, effects, op, is_isolated).cells(); !cells.empty())
        loops[&op] = std::move(cells);
    }
    const bool isolates = op.code == Opcode::parallel ? LoopHints::unpack(op.immediate).isolated : is_isolated;
    for (const RegionId inner : op.owned_regions()) find_loops(function, effects, inner, isolates, loops);
  }
}

class Carrier : public Rewriter {
 public:
  Carrier(const Function& function, const Effects& effects, const Loops& loops)
      : Rewriter(function), effects_(effects), loops_(loops) {}

 private:
  void rewrite(const Op& op) override {
    if (loops_.contains(&op)) return rewrite_loop(op);
    const auto found = touches_memory(op) ? carried_.find(effects_.class_of(op.memory)) : carried_.end();
    if (found == carried_.end()) return copy(op);
    const MemoryId variable = found->second.at(constant_subscripts(source, op)).variable;
    if (op.code == Opcode::load) return bind(op.result(), out.load(variable, {}));
    out.store(variable, {}, map(source.operand(op, 0)));
  }

  void rewrite_loop(const Op& loop) {
    std::vector<AliasClass> classes;
    for (const auto& [which, cells] : loops_.at(&loop)) {
      if (carried_.try_emplace(which, cells).second) classes.push_back(which);
    }
    if (classes.empty()) return copy(loop);
    const auto for_each_cell = [&](const auto& action) {
      for (const AliasClass which : classes) {
        for (auto& entry : carried_[which]) {
          const Op& access = *entry.second.access;
          action(entry.second, access.memory, map(source.subscript(access)));
        }
      }
    };
    for_each_cell([&](Cell& cell, MemoryId memory, const Values&) {
      cell.variable = out.add_memory({.scalar = source[memory].scalar});
    });
    // The loop stays outside these tests, where later passes look for it.
    const Value runs =
        loop.code == Opcode::while_ ? out.boolean(true) : out.apply(Opcode::lt, map(source.operands(loop).first(2)));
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
  const Loops& loops_;
  std::map<AliasClass, Cells> carried_;
};

}  // namespace

std::optional<Function> carry_cells(const Function& function) {
  const Effects effects(function);
  Loops loops;
  find_loops(function, effects, Function::body, false, loops);
  if (loops.empty()) return std::nullopt;
  return promote_locals(Carrier(function, effects, loops).run());
}

}  // namespace raddle::passes
