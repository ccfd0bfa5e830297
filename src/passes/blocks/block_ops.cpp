#include "passes/blocks/block_ops.h"

#include <algorithm>
#include <unordered_map>

#include "passes/loops.h"

namespace raddle::passes {

using namespace ir;

bool runs_in_blocks(const Function& function, const Op& loop) {
  const LoopHints hints = LoopHints::unpack(loop.immediate);
  // Tracing gives a size to every loop that needs one.
  if (loop.code != Opcode::parallel || hints.block_size == 0) return false;
  bool found = hints.cooperative;
  function.walk(loop.regions[0], [&](const Op& op) {
    const bool is_block_op = op.code >= Opcode::thread_index && op.code <= Opcode::tile_multiply;
    found |= is_block_op || (op.memory && function[op.memory].space == Space::shared);
  });
  return found;
}

bool has_blocks(const Function& kernel) {
  return std::ranges::any_of(kernel[Function::body].ops, [&](OpId id) { return runs_in_blocks(kernel, kernel[id]); });
}

const Op* block_loop(const Function& task) {
  const Op* loop = parallel_loop_of(task);
  return loop != nullptr && LoopHints::unpack(loop->immediate).cooperative ? loop : nullptr;
}

Holders::Holders(const Function& function, bool (*is_wanted)(const Op&))
    : is_wanted_(is_wanted), regions_(function.regions.size()) {
  visit(function, Function::body);
}

bool Holders::operator()(const Op& op) const {
  return is_wanted_(op) || std::ranges::any_of(op.owned_regions(), [&](RegionId region) { return (*this)(region); });
}

void Holders::visit(const Function& function, RegionId region) {
  for (const OpId id : function[region].ops) {
    for (const RegionId inner : function[id].owned_regions()) visit(function, inner);
    if ((*this)(function[id])) regions_[region.index] = true;
  }
}

Values escaping(const Function& function, std::span<const Op* const> run, const std::vector<std::uint32_t>& uses) {
  std::unordered_map<std::uint32_t, std::uint32_t> uses_inside;
  for (const Op* op : run) for_each_use(function, *op, [&](Value value) { ++uses_inside[value.index]; });
  Values found;
  for (const Op* op : run) {
    for (const Value result : op->results()) {
      if (uses[result.index] > uses_inside[result.index]) found.push_back(result);
    }
  }
  return found;
}

}  // namespace raddle::passes
