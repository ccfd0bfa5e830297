#pragma once

#include <unordered_map>
#include <vector>

#include "ir/function.h"
#include "passes/effects.h"

namespace raddle::passes {

/// Loads, or stores, that differ only in displacement and can all be made at one point: the components of a vector
/// in an array, or a stencil's neighbours. Made together, they can share wide accesses.
class AccessGroups {
 public:
  using Group = std::vector<const ir::Op*>;

  AccessGroups(const ir::Function& function, const Effects& effects);

  /// The group to be made at this op, in program order: loads are made at the first, and stores at the last. Null at
  /// the other members.
  [[nodiscard]] const Group* made_at(const ir::Op& op) const;

 private:
  void scan(ir::RegionId region);
  std::size_t add(const ir::Op& op, std::optional<std::size_t> group);

  const ir::Function& function_;
  const Effects& effects_;
  std::vector<Group> groups_;
  std::unordered_map<const ir::Op*, std::size_t> group_of_;
};

}  // namespace raddle::passes
