#include "passes/cpu/gather_stencils.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/rewriter.h"
#include "passes/accumulators.h"
#include "passes/affine.h"
#include "passes/cost.h"
#include "passes/effects.h"
#include "passes/ownership.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr std::int32_t max_shift = 8;
constexpr std::size_t max_accesses = 128;
/// Of all the copies of the body.
constexpr std::size_t max_ops = 2500;
/// Vector ops that take as long as an atomic for each lane.
constexpr double cost_of_atomics = 150;

/// From an iteration to the cell that it updates, along each of the loop's axes. None is negative.
using Shift = std::vector<std::int32_t>;
using Accesses = std::vector<const Op*>;

struct Update {
  Shift shift;
  std::size_t cell = 0;
};

/// One that each iteration of the gathering loop owns.
struct Cell {
  MemoryId memory;
  Opcode combiner = Opcode::add;
  std::vector<Affine> subscript;
  bool operator==(const Cell&) const = default;
};

struct Stencil {
  std::map<const Op*, Update> updates;
  std::vector<Cell> cells;
  std::set<Shift> shifts;
};

class StencilFinder {
 public:
  StencilFinder(const Function& function, const Effects& effects, const Op& loop)
      : function_(function), effects_(effects), loop_(loop), indices_(function[loop.regions[0]].arguments) {}

  std::optional<Stencil> find() {
    std::map<AliasClass, Accesses> written;
    bool is_plain = !LoopHints::unpack(loop_.immediate).cooperative;
    std::size_t ops = 0;
    function_.walk(loop_.regions[0], [&](const Op& op) {
      ++ops;
      is_plain &=
          info(op.code).effect != Effect::orders && op.code != Opcode::while_ && !needs_own_thread(function_, op);
      if (!touches_memory(op) || function_[op.memory].space == Space::local) return;
      const AliasClass which = effects_.class_of(op.memory);
      if (effects_.writes(loop_.regions[0], which)) written[which].push_back(&op);
    });
    if (!is_plain || !std::ranges::all_of(written, [&](const auto& entry) { return add(entry.second); })) return {};

    const auto copies = static_cast<double>(stencil_.shifts.size());
    const bool pays =
        estimate(function_, loop_.regions[0], [&](const Op& op) {
          return stencil_.updates.contains(&op) ? -cost_of_atomics : is_update(op) ? 0 : copies * info(op.code).cost;
        }) < 0;
    return pays && ops * stencil_.shifts.size() <= max_ops ? std::optional(std::move(stencil_)) : std::nullopt;
  }

 private:
  [[nodiscard]] bool is_invariant(const Affine::Term& term) const {
    return !function_[term.value].region || function_[term.value].region == Function::body;
  }

  [[nodiscard]] std::vector<Affine> subscript_of(const Op& op) const {
    std::vector<Affine> forms;
    for (const Value index : function_.subscript(op)) forms.push_back(Affine::of(function_, index));
    return forms;
  }

  /// Whether no two iterations, nor any one, bring the accesses to one cell: as with `x[t, i]` and `x[t - 1, j]`.
  [[nodiscard]] bool are_apart(const Op& first, const Op& second) const {
    if (first.memory != second.memory || !has_distinct_cells(function_[first.memory])) return false;
    return !std::ranges::equal(subscript_of(first), subscript_of(second), [&](const Affine& a, const Affine& b) {
      const bool is_fixed = std::ranges::all_of(a.terms, [&](const Affine::Term& term) { return is_invariant(term); });
      return !is_fixed || a.terms != b.terms || static_cast<std::uint8_t>(a.constant - b.constant) == 0;
    });
  }

  [[nodiscard]] bool is_update(const Op& op) const { return op.code == Opcode::atomic && !effects_.synchronises(op); }

  /// Takes in all that the loop does to one class. Returns whether the loop can still be split.
  bool add(const Accesses& accesses) {
    if (accesses.size() > max_accesses) return false;
    Accesses updates;
    Accesses others;
    for (const Op* op : accesses) (is_update(*op) ? updates : others).push_back(op);
    if (others.empty() && !find_ownership(function_, loop_, accesses)) add_updates(updates);
    if (others.empty()) return true;
    if (find_ownership(function_, loop_, accesses)) return reads_come_first(accesses);

    const auto is_apart = [&](const Op* update) {
      return std::ranges::all_of(others, [&](const Op* other) { return are_apart(*update, *other); });
    };
    return find_ownership(function_, loop_, others) && reads_come_first(others) &&
           std::ranges::all_of(updates, is_apart) && !updates.empty() && add_updates(updates);
  }

  /// The gathering loop makes no other write, so what it reads must be what the cells held before the loop.
  [[nodiscard]] bool reads_come_first(const Accesses& accesses) const {
    for (auto read = accesses.begin(); read != accesses.end(); ++read) {
      const Op& op = **read;
      if (op.code == Opcode::store || is_update(op)) continue;
      const bool is_in_body = op.result_count == 1 && function_[op.result()].region == loop_.regions[0];
      const auto disturbs = [&](const Op* write) { return writes_memory(*write) && !are_apart(*write, op); };
      const bool may_repeat = !is_in_body && function_.holds(loop_, Opcode::for_);
      if (op.code == Opcode::address_of ||
          std::any_of(accesses.begin(), may_repeat ? accesses.end() : read, disturbs)) {
        return false;
      }
    }
    return true;
  }

  /// For each of the loop's indices, the one axis of the subscript that moves with it, if the others stand still.
  [[nodiscard]] std::optional<std::vector<std::size_t>> moving_axes(const Op& op) const {
    const std::vector<Affine> subscript = subscript_of(op);
    std::vector<std::size_t> axes(indices_.size(), subscript.size());
    for (std::size_t axis = 0; axis < subscript.size(); ++axis) {
      if (function_.type(function_.subscript(op)[axis]) != function_.type(indices_[0])) return {};
      for (const Affine::Term& term : subscript[axis].terms) {
        if (is_invariant(term)) continue;
        const std::size_t number = std::ranges::find(indices_, term.value) - indices_.begin();
        const bool is_alone = std::ranges::find(axes, axis) == axes.end();
        if (number == indices_.size() || term.coefficient != 1 || !is_alone || axes[number] != subscript.size())
          return {};
        axes[number] = axis;
      }
    }
    return std::ranges::find(axes, subscript.size()) == axes.end() ? std::optional(std::move(axes)) : std::nullopt;
  }

  /// Returns whether they are a stencil. If not, it adds none.
  bool add_updates(const Accesses& updates) {
    const Op& first = *updates[0];
    const std::optional<std::vector<std::size_t>> axes = moving_axes(first);
    if (!axes || !has_distinct_cells(function_[first.memory])) return false;
    const std::vector<Affine> model = subscript_of(first);
    std::vector<Shift> shifts;
    Shift least(axes->size());
    for (const Op* op : updates) {
      if (op->memory != first.memory || op->combiner != first.combiner || moving_axes(*op) != axes) return false;
      const std::vector<Affine> subscript = subscript_of(*op);
      Shift& shift = shifts.emplace_back();
      for (const std::size_t axis : *axes) {
        const auto distance = static_cast<std::int64_t>(subscript[axis].constant - model[axis].constant);
        if (subscript[axis].terms != model[axis].terms || distance < -max_shift || distance > max_shift) return false;
        shift.push_back(static_cast<std::int32_t>(distance));
      }
      std::ranges::transform(least, shift, least.begin(), std::ranges::min);
    }
    for (std::size_t k = 0; k < updates.size(); ++k) {
      Cell cell{first.memory, first.combiner, subscript_of(*updates[k])};
      for (std::size_t number = 0; number < axes->size(); ++number) {
        shifts[k][number] -= least[number];
        cell.subscript[(*axes)[number]].constant -= shifts[k][number];
      }
      const std::size_t number = std::ranges::find(stencil_.cells, cell) - stencil_.cells.begin();
      if (number == stencil_.cells.size()) stencil_.cells.push_back(std::move(cell));
      stencil_.updates[updates[k]] = {shifts[k], number};
      stencil_.shifts.insert(shifts[k]);
    }
    return true;
  }

  const Function& function_;
  const Effects& effects_;
  const Op& loop_;
  const Values& indices_;
  Stencil stencil_;
};

class Gatherer : public Rewriter {
 public:
  Gatherer(const Function& function, std::map<const Op*, Stencil> stencils)
      : Rewriter(function), stencils_(std::move(stencils)) {}

 private:
  void rewrite(const Op& op) override {
    if (const auto found = stencils_.find(&op); found != stencils_.end()) return split(op, found->second);
    if (stencil_ == nullptr || !writes_memory(op) || source[op.memory].space == Space::local) return copy(op);
    const auto update = stencil_->updates.find(&op);
    if (shift_ == nullptr) {
      if (update == stencil_->updates.end()) copy(op);
    } else if (update != stencil_->updates.end() && update->second.shift == *shift_) {
      out.atomic(op.combiner, totals_[update->second.cell], {}, map(source.operand(op, 0)));
    } else if (op.code == Opcode::atomic) {
      bind(op.result(), out.load(op.memory, map(source.subscript(op))));
    }
  }

  void split(const Op& loop, const Stencil& stencil) {
    stencil_ = &stencil;
    const Values bounds = map(source.operands(loop));
    Values wider;
    Values lags;
    for (std::size_t axis = 0; 2 * axis < bounds.size(); ++axis) {
      const Shift& farthest =
          *std::ranges::max_element(stencil.shifts, {}, [&](const Shift& one) { return one[axis]; });
      // Where the wider end would overflow, the loop's index lags behind the position by the excess.
      const Value end = bounds[(2 * axis) + 1];
      const std::int64_t limit = Interval::of(out.type(end).scalar).high - farthest[axis];
      const Value fitting = out.apply(Opcode::min, end, limit);
      lags.push_back(out.apply(Opcode::sub, {end, fitting}));
      wider.push_back(out.apply(Opcode::sub, {bounds[2 * axis], lags.back()}));
      wider.push_back(out.apply(Opcode::add, fitting, farthest[axis]));
    }
    LoopHints hints = LoopHints::unpack(loop.immediate);
    out.parallel(wider, hints, [&](Values position) {
      for (std::size_t axis = 0; axis < lags.size(); ++axis)
        position[axis] = out.apply(Opcode::add, {position[axis], lags[axis]});
      gather(loop, bounds, position);
    });
    hints.concurrent = false;
    out.parallel(bounds, hints, [&](const Values& indices) { run_body(loop, indices); });
    stencil_ = nullptr;
  }

  void run_body(const Op& loop, const Values& indices) {
    bind(source[loop.regions[0]].arguments, indices);
    rewrite_ops(loop.regions[0]);
  }

  void gather(const Op& loop, const Values& bounds, const Values& position) {
    totals_.clear();
    for (const Cell& cell : stencil_->cells) {
      const Scalar type = source[cell.memory].scalar;
      totals_.push_back(out.add_memory({.scalar = type}));
      out.store(totals_.back(), {}, out.constant(type, identity(cell.combiner, type)));
    }
    for (const Shift& shift : stencil_->shifts) {
      Values sender;
      Value exists = out.boolean(true);
      for (std::size_t axis = 0; axis < shift.size(); ++axis) {
        sender.push_back(out.apply(Opcode::sub, position[axis], shift[axis]));
        exists = out.apply(Opcode::bit_and, {exists, out.apply(Opcode::le, {bounds[2 * axis], sender.back()})});
        exists = out.apply(Opcode::bit_and, {exists, out.apply(Opcode::lt, {sender.back(), bounds[(2 * axis) + 1]})});
      }
      shift_ = &shift;
      out.if_(exists, [&] { run_body(loop, sender); });
    }
    shift_ = nullptr;
    bind(source[loop.regions[0]].arguments, position);
    flush(out.type(position[0]));
  }

  /// The components of an element are updated together, so that their accesses can be grouped.
  void flush(Type index_type) {
    struct Part {
      const Cell* cell;
      Values subscript;
      Value total;
    };
    std::map<std::vector<std::uint32_t>, std::vector<Part>> elements;
    for (std::size_t number = 0; const Cell& cell : stencil_->cells) {
      Part part{&cell, {}, out.load(totals_[number++], {})};
      std::vector<std::uint32_t> element{cell.memory.index};
      for (const Affine& form : cell.subscript) {
        part.subscript.push_back(form.emit(out, index_type, [&](Value old) { return map(old); }));
        element.push_back(part.subscript.back().index);
      }
      const Layout::Axis& last = source[cell.memory].layout.axes.back();
      const bool is_component = last.extent() != dynamic &&
                                out.range(part.subscript.back()).within({last.origin, last.origin + last.extent() - 1});
      if (is_component && cell.subscript.back().terms.empty()) element.pop_back();
      // Two forms may turn out to be one subscript, and then the later store would undo the earlier.
      std::vector<Part>& parts = elements[element];
      if (const auto twin = std::ranges::find(parts, part.subscript, &Part::subscript); twin != parts.end()) {
        twin->total = out.apply(cell.combiner, {twin->total, part.total});
      } else {
        parts.push_back(std::move(part));
      }
    }
    for (const auto& [element, parts] : elements) {
      Value is_updated = out.boolean(false);
      for (const Part& part : parts) {
        is_updated =
            out.apply(Opcode::bit_or, {is_updated, differs_from_identity(out, part.cell->combiner, part.total)});
      }
      out.if_(is_updated, [&] {
        Values sums;
        for (const auto& [cell, subscript, total] : parts) {
          sums.push_back(out.apply(cell->combiner, {out.load(cell->memory, subscript), total}));
        }
        for (std::size_t k = 0; k < parts.size(); ++k) out.store(parts[k].cell->memory, parts[k].subscript, sums[k]);
      });
    }
  }

  std::map<const Op*, Stencil> stencils_;
  const Stencil* stencil_ = nullptr;
  const Shift* shift_ = nullptr;  ///< Whose copy of the body is being made, in the gathering loop.
  std::vector<MemoryId> totals_;
};

}  // namespace

std::optional<Function> gather_stencils(const Function& function) {
  const Effects effects(function);
  std::map<const Op*, Stencil> stencils;
  for (const OpId id : function[Function::body].ops) {
    if (function[id].code != Opcode::parallel || !function.holds(function[id], Opcode::atomic)) continue;
    if (std::optional<Stencil> found = StencilFinder(function, effects, function[id]).find()) {
      stencils.emplace(&function[id], std::move(*found));
    }
  }
  if (stencils.empty()) return std::nullopt;
  return remove_dead_code(promote_locals(Gatherer(function, std::move(stencils)).run()));
}

}  // namespace raddle::passes
