#include "autodiff/stand_ins.h"

#include <algorithm>

namespace raddle::autodiff {

using namespace ir;

bool StandIn::shares_tree(const StandIn& other) const {
  return std::ranges::any_of(trees, [&](const void* tree) { return other.trees.contains(tree); });
}

const StandIn* StandIns::find(const Function& function, const Op& op) const {
  if (!op.memory || function[op.memory].space != Space::argument) return nullptr;
  const auto found = by_slot.find(function[op.memory].slot);
  return found == by_slot.end() ? nullptr : &found->second;
}

bool StandIns::is(StandIn::Kind kind, const Function& function, const Op& op) const {
  const StandIn* array = find(function, op);
  return array != nullptr && array->kind == kind;
}

bool StandIns::deactivates(const Function& function, const Op& op) const {
  if (op.code != Opcode::store) return false;
  return is(StandIn::Kind::empty, function, op) ||
         (is(StandIn::Kind::switches, function, op) && function.constant(function.operand(op, 0)) == 0);
}

const Op* StandIns::visit_in(const Function& function, const Op& loop) const {
  if (loop.code != Opcode::parallel) return nullptr;
  for (const OpId id : function[loop.regions[0]].ops) {
    if (is(StandIn::Kind::visit, function, function[id])) return &function[id];
  }
  return nullptr;
}

}  // namespace raddle::autodiff
