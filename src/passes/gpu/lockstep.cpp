#include "passes/gpu/lockstep.h"

#include <algorithm>

#include "passes/cost.h"
#include "passes/effects.h"
#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Of an iteration. Memory bounds a light one, and starting its thread is a fair part of a brief one.
constexpr int light_cost = 200;
constexpr int brief_cost = 600;

/// Iterations in one thread cannot wait for each other, and would share its local arrays.
bool allows_lockstep(const Function& task, const Op& loop) {
  bool allows = true;
  task.walk(loop.regions[0], [&](const Op& op) {
    const bool is_local = touches_memory(op) && task[op.memory].space == Space::local;
    allows &= op.code != Opcode::while_ && !needs_own_thread(task, op) && !is_local;
  });
  return allows;
}

/// Of the ops in the region, each counted once.
int size_of(const Function& task, RegionId region) {
  int cost = 0;
  task.walk(region, [&](const Op& op) { cost += info(op.code).cost; });
  return cost;
}

}  // namespace

int width_to_fill_the_bus(const Function& task, const Op& loop) {
  constexpr int bytes_in_flight = 32;
  if (!allows_lockstep(task, loop) || task.holds(loop, Opcode::for_) || size_of(task, loop.regions[0]) > light_cost) {
    return 1;
  }
  int bytes_loaded = 0;
  task.walk(loop.regions[0], [&](const Op& op) {
    if (op.code == Opcode::load) bytes_loaded += byte_size(task[op.memory].scalar);
  });
  if (bytes_loaded >= bytes_in_flight) return 1;
  return 3 * bytes_loaded > 2 * bytes_in_flight ? 2 : max_lockstep;
}

int iterations_to_repay_a_start(const Function& task, const Op& loop) {
  constexpr int iterations = 4;
  const bool is_brief = !task.holds(loop, Opcode::for_) && size_of(task, loop.regions[0]) <= brief_cost;
  return is_brief && allows_lockstep(task, loop) ? iterations : 1;
}

int width_to_share_loads(const Function& task, const Op& loop, std::size_t axis) {
  constexpr int fewest_turns = 16;
  constexpr int registers_to_carry = 12;
  const Region& body = task[loop.regions[0]];
  if (!allows_lockstep(task, loop) || size_of(task, loop.regions[0]) > brief_cost) return 1;

  std::vector<bool> differs(task.values.size());
  differs[body.arguments[axis].index] = true;
  const auto any_differs = [&](std::span<const Value> values) {
    return std::ranges::any_of(values, [&](Value value) { return differs[value.index]; });
  };
  task.walk(loop.regions[0], [&](const Op& op) {
    for (const Value result : op.results()) differs[result.index] = op.regions[0] || any_differs(task.operands(op));
    for (const Value carried : op.is_loop() ? task.carried(op) : std::span<const Value>{})
      differs[carried.index] = true;
  });
  for (const OpId id : body.ops) {
    const Op& inner = task[id];
    if (inner.code != Opcode::for_ || any_differs(task.operands(inner).first(2)) || has_exit(task, inner) ||
        estimate_turns(task, inner) < fewest_turns) {
      continue;
    }
    const auto is_shared = [&](OpId each) {
      return task[each].code == Opcode::load && !differs[task[each].first_result];
    };
    if (std::ranges::none_of(task[inner.regions[0]].ops, is_shared)) continue;
    return inner.result_count * max_lockstep <= registers_to_carry ? max_lockstep
           : inner.result_count * 2 <= registers_to_carry          ? 2
                                                                   : 1;
  }
  return 1;
}

void LockstepRewriter::run_together(const Op& loop, const std::vector<Values>& indices) {
  const Values& arguments = source[loop.regions[0]].arguments;
  std::vector<Version> versions(indices.size(), Version(source.values.size()));
  for (std::size_t k = 0; k < indices.size(); ++k) {
    for (std::size_t axis = 0; axis < arguments.size(); ++axis) versions[k][arguments[axis].index] = indices[k][axis];
  }
  run_region(loop.regions[0], versions);
}

void LockstepRewriter::run_region(RegionId region, std::span<Version> versions) {
  for (const OpId id : source[region].ops) {
    const Op& op = source[id];
    if (op.code == Opcode::for_ && versions.size() > 1 && try_to_merge(op, versions)) continue;
    for (Version& version : versions) run_op(op, version);
  }
}

bool LockstepRewriter::try_to_merge(const Op& loop, std::span<Version> versions) {
  const std::span<const Value> operands = source.operands(loop);
  const Values bounds = map_in(versions[0], operands.first(2));
  const auto agrees = [&](const Version& version) { return map_in(version, operands.first(2)) == bounds; };
  if (has_exit(source, loop) || !std::ranges::all_of(versions, agrees)) return false;

  const auto from_each = [&](std::span<const Value> old) {
    Values all;
    for (const Version& version : versions) std::ranges::copy(map_in(version, old), std::back_inserter(all));
    return all;
  };
  const auto deal = [&](std::span<const Value> old, const Values& all) {
    auto next = all.begin();
    for (Version& version : versions) {
      for (const Value value : old) version[value.index] = *next++;
    }
  };
  const Region& body = source[loop.regions[0]];
  deal(loop.results(),
       out.for_(bounds[0], bounds[1], from_each(operands.subspan(2)), [&](Value index, const Values& carried) {
         bind(body.arguments[0], index);
         deal(source.carried(loop), carried);
         run_region(loop.regions[0], versions);
         out.location = loop.location;
         return from_each(body.yields);
       }));
  return true;
}

void LockstepRewriter::run_op(const Op& op, Version& version) {
  const auto recall = [&](std::span<const Value> values) {
    for (const Value value : values) {
      if (version[value.index]) bind(value, version[value.index]);
    }
  };
  const auto recall_inputs = [&](const Op& user) {
    recall(source.operands(user));
    for (const RegionId region : user.owned_regions()) recall(source[region].yields);
  };
  recall_inputs(op);
  for (const RegionId region : op.owned_regions()) source.walk(region, recall_inputs);
  out.location = op.location;
  rewrite(op);
  for (const Value result : op.results()) version[result.index] = map(result);
}

Values LockstepRewriter::map_in(const Version& version, std::span<const Value> old) {
  Values mapped;
  for (const Value value : old) mapped.push_back(version[value.index] ? version[value.index] : map(value));
  return mapped;
}

}  // namespace raddle::passes
