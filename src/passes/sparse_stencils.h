// Accesses whose subscripts differ only by constants, such as those of a particle to the nodes around it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "ir/function.h"

namespace raddle::passes {

class Stencils {
 public:
  /// The offsets, less the array's origin, that are added to one value.
  struct Reach {
    ir::Value base;
    ir::Interval offsets;
  };

  Stencils() = default;
  /// Of the accesses in the region that `rank_of` gives a number of axes other than 0.
  Stencils(const ir::Function& function, ir::RegionId region, const std::function<std::size_t(const ir::Op&)>& rank_of);

  /// For each axis. Empty unless some access of its stencil may lie strictly between two others.
  [[nodiscard]] std::vector<Reach> around(const ir::Op& access) const;

 private:
  std::map<std::vector<std::uint32_t>, std::vector<Reach>> by_bases_;
  std::map<const ir::Op*, const std::vector<Reach>*> by_access_;
};

}  // namespace raddle::passes
