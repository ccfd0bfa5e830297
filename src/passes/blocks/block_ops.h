// Finding the ops by which the threads of a block work together.
#pragma once

#include <vector>

#include "ir/function.h"

namespace raddle::passes {

inline bool is_barrier(const ir::Op& op) { return op.code == Opcode::barrier; }
/// Whether it involves the lanes of a subgroup that come to it together.
inline bool has_members(const ir::Op& op) {
  return op.code == Opcode::subgroup_shuffle || op.code == Opcode::subgroup_ballot || op.code == Opcode::subgroup_wait;
}

/// Whether a parallel loop's iterations are threads of blocks.
bool runs_in_blocks(const ir::Function& function, const ir::Op& loop);
/// Whether any of the kernel's loops is so.
bool has_blocks(const ir::Function& kernel);
/// The cooperative loop that ends a task, if one does.
const ir::Op* block_loop(const ir::Function& task);

/// Which ops are, or hold, one of some kind.
class Holders {
 public:
  Holders(const ir::Function& function, bool (*is_wanted)(const ir::Op&));
  [[nodiscard]] bool operator()(const ir::Op& op) const;
  [[nodiscard]] bool operator()(ir::RegionId region) const { return regions_[region.index]; }

 private:
  void visit(const ir::Function& function, ir::RegionId region);

  bool (*is_wanted_)(const ir::Op&);
  std::vector<bool> regions_;
};

/// Calls `visit` on each value that the op, or one that it holds, uses or yields.
template <class Visit>
void for_each_use(const ir::Function& function, const ir::Op& op, const Visit& visit) {
  for (const ir::Value operand : function.operands(op)) visit(operand);
  for (const ir::RegionId region : op.owned_regions()) {
    for (const ir::OpId id : function[region].ops) for_each_use(function, function[id], visit);
    for (const ir::Value yield : function[region].yields) visit(yield);
  }
}

/// The results of a run of ops that something outside it uses, given `count_uses`.
ir::Values escaping(const ir::Function& function, std::span<const ir::Op* const> run,
                    const std::vector<std::uint32_t>& uses);

}  // namespace raddle::passes
