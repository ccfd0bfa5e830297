#include "passes/effects.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <unordered_map>

namespace raddle::passes {

using namespace ir;

std::vector<std::uint32_t> count_uses(const Function& function) {
  std::vector<std::uint32_t> uses(function.values.size());
  function.walk(Function::body, [&](const Op& op) {
    for (const Value operand : function.operands(op)) ++uses[operand.index];
    for (const RegionId region : op.owned_regions()) {
      for (const Value yield : function[region].yields) ++uses[yield.index];
    }
  });
  return uses;
}

bool is_in_bounds(const Memory& memory, Interval offset, std::int64_t displacement) {
  return memory.layout.is_static() && offset.within({-displacement, memory.layout.span() - 1 - displacement});
}

bool has_distinct_cells(const Memory& memory) {
  if (memory.stand_in) return true;
  if (!memory.layout.is_static()) return memory.contiguous;
  const auto digits = memory.layout.axes | std::views::transform(&Layout::Axis::digits) | std::views::join;
  return std::ranges::all_of(digits, [&](const Layout::Digit& digit) {
    std::int64_t span_of_finer = 1;
    for (const Layout::Digit& other : digits) {
      if (&other != &digit && other.extent > 1 && std::abs(other.stride) <= std::abs(digit.stride))
        span_of_finer += (other.extent - 1) * std::abs(other.stride);
    }
    return digit.extent <= 1 || std::abs(digit.stride) >= span_of_finer;
  });
}

Effects::Effects(const Function& function)
    : function_(function),
      uses_(count_uses(function)),
      regions_(function.regions.size()),
      volatile_(function.memories.size()) {
  // A class is named by its first memory.
  std::unordered_map<std::uint32_t, AliasClass> groups;
  for (const Memory& memory : function.memories) {
    const auto own = static_cast<AliasClass>(classes_.size());
    classes_.push_back(memory.space == Space::argument ? groups.try_emplace(memory.alias_group, own).first->second
                                                       : own);
  }
  for (const auto& [group, which] : groups) argument_classes_.push_back(which);
  summarise(Function::body);
  for (const AliasClass which : written(Function::body)) {
    volatile_[which] = function.memories[which].space != Space::local && !function.memories[which].per_worker;
  }
}

std::span<const AliasClass> Effects::written(const Op& op) const {
  if (is_opaque(function_, op)) return argument_classes_;
  return writes_memory(op) ? std::span(&classes_[op.memory.index], 1) : std::span<const AliasClass>{};
}

void Effects::summarise(RegionId region) {
  Summary summary;
  for (const OpId id : function_[region].ops) {
    const Op& op = function_[id];
    for (const AliasClass which : written(op)) summary.written.push_back(which);
    for (const RegionId inner : op.owned_regions()) {
      summarise(inner);
      summary.written.insert(summary.written.end(), written(inner).begin(), written(inner).end());
    }
    summary.synchronises |= synchronises(op);
  }
  std::ranges::sort(summary.written);
  summary.written.erase(std::ranges::unique(summary.written).begin(), summary.written.end());
  regions_[region.index] = std::move(summary);
}

bool Effects::writes(RegionId region, AliasClass which) const {
  return std::ranges::binary_search(written(region), which);
}

bool Effects::synchronises(const Op& op) const {
  using enum Opcode;
  constexpr std::array always{barrier, fence, subgroup_wait, wait_for_copies, call, while_};
  if (std::ranges::find(always, op.code) != always.end()) return true;
  if (op.code == Opcode::external) return is_opaque(function_, op);
  if (op.code == Opcode::atomic) return is_used(op.result()) || is_exchange(op.combiner) || op.relaxed;
  const std::span<const RegionId> inner = op.owned_regions();
  return std::ranges::any_of(inner, [&](RegionId region) { return regions_[region.index].synchronises; });
}

}  // namespace raddle::passes
