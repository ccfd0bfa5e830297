// The scheduler's own threads talk only through shared memory, so their barriers need not wait for stores and atomics
// that are still on their way to device memory.
#pragma once

#include "ir/builder.h"

namespace raddle::passes {

inline constexpr std::int64_t of_shared_memory = 2;

inline void emit_shared_barrier(ir::Builder& out) {
  out.emit(Opcode::barrier, {}, {}, {.immediate = of_shared_memory});
}

/// Where members need no naming, only the scheduler gives a `subgroup_wait` a mask.
inline bool orders_device_memory(const ir::Op& op) {
  return op.code == Opcode::fence || (op.code == Opcode::barrier && op.immediate != of_shared_memory) ||
         (op.code == Opcode::subgroup_wait && op.operand_count == 0);
}

}  // namespace raddle::passes
