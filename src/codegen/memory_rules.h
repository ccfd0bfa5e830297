// What both emitters take a task's memories to mean.
#pragma once

#include <fmt/core.h>

#include <string>

#include "ir/function.h"

namespace raddle::codegen {

/// Whether the launch gives its address. The task itself makes room for any other.
inline bool comes_in_slot(const ir::Memory& memory) {
  return memory.space == ir::Space::argument || memory.space == ir::Space::frame;
}

/// Of those that come in slots, memories with different keys share no scalar.
inline std::int64_t alias_key(const ir::Memory& memory) {
  return memory.space == ir::Space::argument ? std::int64_t{memory.alias_group} : -1;
}

inline std::string too_many_local_bytes(const ir::Function& task, std::int64_t limit) {
  return fmt::format("the local arrays of kernel '{}' need more than {} bytes for each thread: keep them in a field",
                     task.name, limit);
}

}  // namespace raddle::codegen
