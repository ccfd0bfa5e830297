#include "passes/sparse_stencils.h"

#include <algorithm>

namespace raddle::passes {

using namespace ir;

Stencils::Stencils(const Function& function, RegionId region, const std::function<std::size_t(const Op&)>& rank_of) {
  function.walk(region, [&](const Op& op) {
    std::vector<Reach> own(rank_of(op));
    std::vector<std::uint32_t> bases;
    for (Reach& reach : own) {
      reach.base = function.subscript(op)[bases.size()];
      std::int64_t offset = -function[op.memory].layout.axes[bases.size()].origin;
      if (const Op* sum = function.match(reach.base, Opcode::add)) {
        if (const std::optional<Bits> constant = function.constant(function.operand(*sum, 1))) {
          reach.base = function.operand(*sum, 0);
          offset += static_cast<std::int32_t>(*constant);
        }
      }
      reach.offsets = {offset, offset};
      bases.push_back(reach.base.index);
    }
    if (own.empty()) return;
    std::vector<Reach>& all = by_bases_.try_emplace(bases, own).first->second;
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      Interval& offsets = all[axis].offsets;
      offsets = {std::min(offsets.low, own[axis].offsets.low), std::max(offsets.high, own[axis].offsets.high)};
    }
    by_access_[&op] = &all;
  });
}

std::vector<Stencils::Reach> Stencils::around(const Op& access) const {
  const auto found = by_access_.find(&access);
  const auto has_middle = [](const Reach& reach) { return reach.offsets.high - reach.offsets.low > 1; };
  return found != by_access_.end() && std::ranges::any_of(*found->second, has_middle) ? *found->second
                                                                                      : std::vector<Reach>{};
}

}  // namespace raddle::passes
