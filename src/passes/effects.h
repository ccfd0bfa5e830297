// Which memory each region may change: what a pass needs before it moves or reuses a load.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"

namespace raddle::passes {

/// Memories of different classes share no scalar.
using AliasClass = std::uint32_t;

inline bool touches_memory(const ir::Op& op) { return ir::info(op.code).is(ir::OpInfo::memory); }
inline bool writes_memory(const ir::Op& op) {
  return touches_memory(op) && ir::info(op.code).effect != ir::Effect::reads;
}

/// Whether it runs code that may touch any argument, and may wait for other threads.
inline bool is_opaque(const ir::Function& function, const ir::Op& op) {
  return op.code == Opcode::external && !function.externals[op.immediate].is_pure;
}
/// Whether the op needs its iteration to have a thread to itself, rather than run in lockstep with others.
inline bool needs_own_thread(const ir::Function& function, const ir::Op& op) {
  return op.code == Opcode::call || op.code == Opcode::global_thread || is_opaque(function, op);
}

/// How many times each value is an operand or a yield.
std::vector<std::uint32_t> count_uses(const ir::Function& function);

/// Whether a scalar access to flat memory is in range wherever its offset is visible, so that it may run speculatively.
bool is_in_bounds(const ir::Memory& memory, ir::Interval offset, std::int64_t displacement);

/// Whether different subscripts surely name different scalars. Another library's strides may give one several names.
bool has_distinct_cells(const ir::Memory& memory);

class Effects {
 public:
  explicit Effects(const ir::Function& function);

  [[nodiscard]] AliasClass class_of(ir::MemoryId memory) const { return classes_[memory.index]; }
  [[nodiscard]] std::size_t class_count() const { return classes_.size(); }
  /// In rising order, nested regions included.
  [[nodiscard]] const std::vector<AliasClass>& written(ir::RegionId region) const {
    return regions_[region.index].written;
  }
  /// Those that the op itself may write, leaving out its regions and any routine that it calls.
  [[nodiscard]] std::span<const AliasClass> written(const ir::Op& op) const;
  [[nodiscard]] bool writes(ir::RegionId region, AliasClass which) const;

  /// Whether another thread, or a routine, may write the class while this function runs.
  [[nodiscard]] bool is_volatile(AliasClass which) const { return volatile_[which]; }
  /// Whether a thread may wait for others here: at a barrier, on an atomic, in a call, or by spinning in a `while`.
  /// Volatile memory must be read afresh after such an op, and on each turn of such a loop.
  [[nodiscard]] bool synchronises(const ir::Op& op) const;
  /// Whether what the class held before the loop may differ from what a load inside it sees.
  [[nodiscard]] bool changes(const ir::Op& loop, AliasClass which) const {
    return writes(loop.regions[0], which) || (is_volatile(which) && synchronises(loop));
  }

  [[nodiscard]] bool is_used(ir::Value value) const { return uses_[value.index] > 0; }

 private:
  struct Summary {
    std::vector<AliasClass> written;
    bool synchronises = false;
  };
  void summarise(ir::RegionId region);

  const ir::Function& function_;
  std::vector<std::uint32_t> uses_;
  std::vector<AliasClass> classes_;
  std::vector<AliasClass> argument_classes_;
  std::vector<Summary> regions_;
  std::vector<bool> volatile_;
};

}  // namespace raddle::passes
