#include "autodiff/order.h"

#include <algorithm>

#include "passes/affine.h"

namespace raddle::autodiff {

using namespace ir;

Order::Order(const Function& function, const StandIns& stand_ins)
    : function_(function),
      stand_ins_(stand_ins),
      effects_(function),
      positions_(function.ops.size()),
      writes_(effects_.class_count()) {
  number(Function::body, nullptr);
}

void Order::number(RegionId region, const Op* loop) {
  for (const OpId id : function_[region].ops) {
    const Op& op = function_[id];
    ++count_;
    if (region == Function::body) statement_ = &op;
    positions_[id.index] = {count_, loop, statement_ == &op ? count_ : position(*statement_).number};
    if (passes::writes_memory(op)) {
      writes_[effects_.class_of(op.memory)].push_back(&op);
      note_change(op);
    }
    for (const RegionId inner : op.owned_regions()) number(inner, loop == nullptr && op.is_loop() ? &op : loop);
  }
}

void Order::note_change(const Op& write) {
  const StandIn* target = stand_ins_.find(function_, write);
  if (target == nullptr || target->is_inert() || is_to_visited_cell(write, *target)) return;
  for (const void* tree : target->trees) {
    changes_[tree].any = position(write).statement;
    if (stand_ins_.deactivates(function_, write)) changes_[tree].deactivation = position(write).statement;
  }
}

bool Order::is_to_visited_cell(const Op& write, const StandIn& target) const {
  const Op* mark = target.is_field() ? stand_ins_.visit_in(function_, *statement_) : nullptr;
  if (mark == nullptr) return false;
  const StandIn& visited = *stand_ins_.find(function_, *mark);
  if (visited.trees != target.trees || visited.level != target.level) return false;
  const Values& indices = function_[statement_->regions[0]].arguments;
  const std::span<const Value> subscript = function_.subscript(write);
  for (std::uint32_t axis = 0; axis < indices.size(); ++axis) {
    if (axis >= subscript.size() || subscript[axis] != indices[axis]) return false;
    if (function_[function_.operand(*statement_, 2 * axis)].range.low !=
        function_[write.memory].layout.axes[axis].origin)
      return false;
  }
  return true;
}

bool Order::is_restructured(const Op& access) const {
  const StandIn* array = stand_ins_.find(function_, access);
  return array != nullptr && std::ranges::any_of(changes_, [&](const auto& entry) {
           const auto& [tree, last] = entry;
           return array->trees.contains(tree) &&
                  (array->is_field() ? last.deactivation : last.any) >= position(access).statement;
         });
}

bool Order::runs_after(const Op& first, const Op& second) const {
  const auto [number, loop, statement] = position(first);
  return position(second).number > number || (loop != nullptr && position(second).loop == loop);
}

bool Order::misses(Value first, Value second, const Op* loop) const {
  const Interval ours = function_[first].range;
  const Interval theirs = function_[second].range;
  if (ours.high < theirs.low || theirs.high < ours.low) return true;

  const passes::Affine from = passes::Affine::of(function_, first);
  const passes::Affine to = passes::Affine::of(function_, second);
  const auto gap = static_cast<std::int32_t>(to.constant - from.constant);
  if (from.terms != to.terms || gap == 0 || bit_width(function_.type(first).scalar) < 32) return false;
  const Value turn = loop != nullptr && loop->code == Opcode::for_ ? function_[loop->regions[0]].arguments[0] : Value{};
  const auto direction = static_cast<std::uint64_t>(gap > 0 ? 1 : -1);
  return std::ranges::all_of(from.terms, [&](const passes::Affine::Term& term) {
    const bool is_fixed = !function_[term.value].region || function_[term.value].region == Function::body;
    // As in `x[t + 1] = f(x[t])`, where later turns write ever farther from the cell that was read.
    return is_fixed || (term.value == turn && term.coefficient == direction);
  });
}

bool Order::may_follow(const Op& first, const Op& second) const {
  if (effects_.class_of(first.memory) != effects_.class_of(second.memory) || !runs_after(first, second)) return false;
  const Memory& memory = function_[first.memory];
  if (first.memory != second.memory || !passes::has_distinct_cells(memory)) return true;
  const Op* loop = position(first).loop == position(second).loop ? position(first).loop : nullptr;
  for (std::size_t axis = 0; axis < memory.layout.axes.size(); ++axis) {
    if (misses(function_.subscript(first)[axis], function_.subscript(second)[axis], loop)) return false;
  }
  return true;
}

bool Order::is_overwritten(const Op& access) const {
  if (is_restructured(access)) return true;
  // Past this many, assuming the worst keeps the time linear.
  constexpr std::size_t max_compared = 256;
  const std::vector<const Op*>& writes = writes_[effects_.class_of(access.memory)];
  for (std::size_t compared = 0; compared < writes.size(); ++compared) {
    const Op& write = *writes[writes.size() - 1 - compared];
    if (!runs_after(access, write)) break;
    if (compared == max_compared || may_follow(access, write)) return true;
  }
  return false;
}

}  // namespace raddle::autodiff
