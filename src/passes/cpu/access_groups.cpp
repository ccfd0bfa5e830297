#include "passes/cpu/access_groups.h"

#include <map>
#include <set>

namespace raddle::passes {

using namespace ir;

namespace {

/// A memory and an offset. Accesses from one base at different displacements cannot meet within an iteration.
using Base = std::pair<std::uint32_t, std::uint32_t>;

struct OpenGroup {
  std::optional<std::size_t> number;
  std::set<std::int64_t> stored;  ///< The displacements of the stores that may be made after it was opened.
};

/// The groups of an alias class that can still grow.
struct OpenGroups {
  std::map<Base, OpenGroup> loads;
  Base store_base;
  OpenGroup stores;
};

}  // namespace

AccessGroups::AccessGroups(const Function& function, const Effects& effects) : function_(function), effects_(effects) {
  scan(Function::body);
}

void AccessGroups::scan(RegionId region) {
  std::map<AliasClass, OpenGroups> classes;
  for (const OpId id : function_[region].ops) {
    const Op& op = function_[id];
    if (op.code != Opcode::load && op.code != Opcode::store) {
      if (info(op.code).effect != Effect::pure && op.code != Opcode::accumulate) classes.clear();
      for (const RegionId inner : op.owned_regions()) scan(inner);
      continue;
    }
    OpenGroups& open = classes[effects_.class_of(op.memory)];
    const Base base{op.memory.index, function_.subscript(op)[0].index};
    if (base != open.store_base || (op.code == Opcode::load && open.stores.stored.contains(op.immediate))) {
      open.stores = {};
    }
    if (op.code == Opcode::load) {
      OpenGroup& loads = open.loads[base];
      if (loads.stored.contains(op.immediate)) loads = {};
      // The stores that are still open may be made after this group.
      if (!loads.number) loads.stored = open.stores.stored;
      loads.number = add(op, loads.number);
      continue;
    }
    std::erase_if(open.loads, [&](const auto& entry) { return entry.first != base; });
    for (auto& entry : open.loads) entry.second.stored.insert(op.immediate);
    open.store_base = base;
    open.stores.stored.insert(op.immediate);
    open.stores.number = add(op, open.stores.number);
  }
}

std::size_t AccessGroups::add(const Op& op, std::optional<std::size_t> group) {
  const std::size_t number = group.value_or(groups_.size());
  if (!group) groups_.emplace_back();
  groups_[number].push_back(&op);
  return group_of_[&op] = number;
}

const AccessGroups::Group* AccessGroups::made_at(const Op& op) const {
  const Group& group = groups_[group_of_.at(&op)];
  return &op == (op.code == Opcode::load ? group.front() : group.back()) ? &group : nullptr;
}

}  // namespace raddle::passes
