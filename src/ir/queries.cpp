#include "ir/queries.h"

namespace raddle::ir {

std::vector<Type> types_of(const Function& function, std::span<const Value> values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(function.type(value));
  return types;
}

std::vector<bool> used_memories(const Function& function) {
  std::vector<bool> used(function.memories.size());
  function.walk(Function::body, [&](const Op& op) {
    if (info(op.code).is(OpInfo::memory)) used[op.memory.index] = true;
  });
  return used;
}

}  // namespace raddle::ir
