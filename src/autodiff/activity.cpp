// Integers take part, so that a float which is taken apart with `bit_cast` and put together again is noticed.
#include "autodiff/activity.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "autodiff/rules.h"
#include "passes/effects.h"

namespace raddle::autodiff {
namespace {

using namespace ir;

/// What is lost if nothing uses a result. If each turn uses what it yields, a loop's result is lost only when there is
/// no turn.
Value discarded_with(const Function& function, const Op& op, std::uint32_t result,
                     const std::set<std::uint32_t>& only_yielded) {
  const bool is_used_inside = op.is_loop() && !only_yielded.contains(function[op.regions[0]].yields[result].index);
  return is_used_inside ? function.operands(op).last(op.result_count)[result] : op.result(result);
}

}  // namespace

void refuse(const Function& function, const Op& op, const std::string& message) {
  throw Error(ErrorKind::syntax, "cannot differentiate " + message, function.locations->chain(op.location));
}

Activity::Activity(const Function& function, const Arrays& arrays)
    : function_(function),
      arrays_(arrays),
      varied_(function.values.size() + function.memories.size()),
      useful_(varied_),
      sources_(varied_),
      unchosen_(varied_) {
  connect(Function::body, nullptr);
  function.walk(Function::body, [&](const Op& op) {
    if (chooses(op.code) && is_active(op.result())) unchosen_.assume(op.first_result);
  });
  find_skippable(Function::body);
}

/// Control flow may skip every use of a value, and so discard it as a `select` does. Returns the values that only the
/// region's yields are sure to use.
std::set<std::uint32_t> Activity::find_skippable(RegionId region) {
  // Each value with no sure use so far, and what is discarded if it gets none.
  std::map<std::uint32_t, Value> unused;
  const auto give_up = [&] {
    for (const auto& [value, discarded] : std::exchange(unused, {})) unchosen_.assume(discarded.index);
  };
  for (const Value argument : function_[region].arguments) {
    if (is_active(argument)) unused[argument.index] = argument;
  }
  for (const OpId id : function_[region].ops) {
    const Op& op = function_[id];
    if (op.code == Opcode::exit) give_up();
    std::set<std::uint32_t> only_yielded;
    for (const RegionId inner : op.owned_regions()) only_yielded = find_skippable(inner);
    for (std::uint32_t k = 0; k < op.result_count; ++k) {
      if (is_active(op.result(k))) unused[op.result(k).index] = discarded_with(function_, op, k, only_yielded);
    }
    if (!passes_on_derivatives(op)) continue;
    for (const Value operand : function_.operands(op)) unused.erase(operand.index);
  }
  std::set<std::uint32_t> only_yielded;
  for (const Value value : function_[region].yields) {
    if (unused.erase(value.index) > 0) only_yielded.insert(value.index);
  }
  give_up();
  return only_yielded;
}

bool Activity::passes_on_derivatives(const Op& op) const {
  return (op.memory && function_[op.memory].space == Space::argument && is_active(op.memory)) ||
         std::ranges::any_of(op.results(), [&](Value result) { return is_active(result); });
}

bool Activity::is_constant(MemoryId memory) const {
  const Memory& array = function_[memory];
  return array.space == Space::argument && !(is_float(array.scalar) && arrays_.differentiable.contains(array.slot));
}

bool Activity::reaches_twin(const Op& op) const {
  return op.memory && needs_twin(op.memory) && (is_active(op.memory) || stand_ins().deactivates(function_, op));
}

void Activity::flow(std::uint32_t from, std::uint32_t to, bool is_through_array) {
  varied_.add(from, to);
  useful_.add(to, from);
  sources_.add(to, from);
  if (!is_through_array) unchosen_.add(to, from);
}

void Activity::flow(std::span<const Value> values, const Op& to_results_of) {
  for (std::uint32_t k = 0; k < to_results_of.result_count; ++k) flow(values[k].index, to_results_of.result(k).index);
}

void Activity::connect(RegionId region, const Op* owner) {
  for (const OpId id : function_[region].ops) {
    const Op& op = function_[id];
    const std::span<const Value> operands = function_.operands(op);
    for (const RegionId inner : op.owned_regions()) {
      connect(inner, &op);
      flow(function_[inner].yields, op);
    }
    if (op.is_loop()) {
      // A carried value and its result are active together.
      flow(operands.last(op.result_count), op);
      flow(function_.carried(op), op);
      for (std::uint32_t k = 0; k < op.result_count; ++k) flow(op.result(k).index, function_.carried(op)[k].index);
    } else if (op.code == Opcode::exit && owner != nullptr) {
      flow(operands.subspan(1), *owner);
    } else if (passes::touches_memory(op)) {
      connect_memory(op);
    } else if (op.code != Opcode::if_) {
      for (std::uint32_t k = 0; k < operands.size(); ++k) {
        if (is_lanewise(op.code) && !depends_on(function_, op, k)) continue;
        for (const Value result : op.results()) flow(operands[k].index, result.index);
      }
    }
  }
}

void Activity::connect_memory(const Op& op) {
  if (stand_ins().deactivates(function_, op) && arrays_.differentiable.contains(function_[op.memory].slot)) {
    deactivated_.insert(op.memory.index);
    has_outputs_ = true;
  }
  if (is_constant(op.memory)) {
    for (const Value value : function_.data(op)) sources_.add(node(op.memory), value.index);
    for (const Value result : op.results()) sources_.add(result.index, node(op.memory));
    return;
  }
  const bool is_array = function_[op.memory].space == Space::argument;
  if (is_array) {
    varied_.assume(node(op.memory));
    useful_.assume(node(op.memory));
    has_outputs_ |= passes::writes_memory(op);
  }
  for (const Value value : function_.data(op)) flow(value.index, node(op.memory), is_array);
  for (const Value result : op.results()) flow(node(op.memory), result.index, is_array);
}

std::vector<Gap> Activity::gaps() const {
  std::vector<Gap> gaps;
  std::set<std::pair<Slot, bool>> seen;
  function_.walk(Function::body, [&](const Op& op) {
    if (!passes::touches_memory(op) || !is_constant(op.memory) || !is_float(function_[op.memory].scalar)) return;
    const bool writes = !function_.data(op).empty();
    const Slot slot = function_[op.memory].slot;
    const bool matters = writes || (op.result_count > 0 && useful_.holds(op.first_result));
    if (!matters || !seen.emplace(slot, writes).second) return;
    gaps.push_back({slot, writes, op.location, writes ? sources_of(op.memory) : std::vector<Slot>{}});
  });
  return gaps;
}

std::vector<Slot> Activity::sources_of(MemoryId memory) const {
  passes::Implications reached = sources_;
  reached.assume(node(memory));
  std::vector<Slot> slots;
  for (std::uint32_t number = 0; const Memory& other : function_.memories) {
    if (reached.holds(node(MemoryId{number++})) && other.space == Space::argument) slots.push_back(other.slot);
  }
  return slots;
}

void Activity::check(bool is_adjoint) const {
  function_.walk(Function::body, [&](const Op& op) {
    // Iterations that share a gradient's cell stored the same there, and an adjoint is linear in what they take from
    // it. So it does not matter if one gets the gradient and another its dual.
    if (is_adjoint && op.code == Opcode::atomic && op.combiner == Opcode::replace) return;
    const std::string cure = "; give the kernel its own gradient, or use stop_grad on what goes in";
    if (op.code == Opcode::call || passes::is_opaque(function_, op)) {
      refuse(function_, op,
             fmt::format("a kernel that calls {}; move the call to another kernel, or give this one its own gradient",
                         op.code == Opcode::call ? "a recursive function" : "external code"));
    }
    if (passes::writes_memory(op) && is_active(op.memory)) check_write(op);
    if (stand_ins().is(StandIn::Kind::freeze, function_, op)) check_frozen(op);
    if (std::ranges::none_of(op.results(), [&](Value result) { return is_active(result); })) return;
    if (op.code == Opcode::bit_cast) refuse(function_, op, "a float that is made from the bits of another" + cure);
    if (op.code == Opcode::atomic) {
      refuse(function_, op, "the result of an atomic that iterations share, as it depends on their order");
    }
    if (!is_lanewise(op.code) && op.code != Opcode::load && !op.regions[0]) {
      refuse(function_, op, fmt::format("`{}`{}", name(op.code), cure));
    }
  });
}

void Activity::check_frozen(const Op& mark) const {
  function_.walk(Function::body, [&](const Op& op) {
    const StandIn* target = stand_ins().find(function_, op);
    if (target == nullptr || !passes::writes_memory(op) || !is_active(op.memory)) return;
    if (!target->shares_tree(*stand_ins().find(function_, mark))) return;
    refuse(function_, op, "a write to a tree that `no_activate` names; put it under a test of `is_active` instead");
  });
}

void Activity::check_write(const Op& op) const {
  if (op.code == Opcode::store) return;
  if (op.code != Opcode::atomic) refuse(function_, op, fmt::format("`{}` on a differentiable array", name(op.code)));
  constexpr std::array known{Opcode::add, Opcode::min, Opcode::max, Opcode::keep};
  if (std::ranges::find(known, op.combiner) != known.end()) return;
  refuse(function_, op,
         fmt::format("an atomic `{}` that iterations share; only sums, minima and maxima have derivatives",
                     name(op.combiner)));
}

}  // namespace raddle::autodiff
