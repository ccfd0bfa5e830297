#include "passes/ownership.h"

#include <algorithm>

#include "passes/affine.h"
#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;

std::optional<Ownership::Rule> find_rule(const Function& function, Value index, std::span<const Op* const> accesses) {
  if (function[index].range.low == function[index].range.high) return Ownership::Rule{};
  for (std::size_t axis = 0; axis < function.subscript(*accesses[0]).size(); ++axis) {
    const auto form = [&](const Op* op) { return Affine::of(function, function.subscript(*op)[axis]); };
    const Affine first = form(accesses[0]);
    if (first.terms.size() != 1 || first.terms[0].value != index) continue;
    const Value subscript = function.subscript(*accesses[0])[axis];
    const bool may_wrap = function[subscript].range == Interval::of(function.type(subscript).scalar);
    const std::uint64_t step = first.terms[0].coefficient;
    if (step == 0 || (step % 2 == 0 && may_wrap)) continue;
    if (std::ranges::all_of(accesses, [&](const Op* op) { return form(op) == first; })) {
      return Ownership::Rule{axis, step, first.constant};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Ownership> find_ownership(const Function& function, const Op& loop, std::span<const Op* const> accesses) {
  Ownership ownership{accesses[0]->memory, {}};
  const bool has_one_memory =
      std::ranges::all_of(accesses, [&](const Op* op) { return op->memory == ownership.memory; });
  if (!has_one_memory || !has_distinct_cells(function[ownership.memory])) return std::nullopt;
  for (const Value index : function[loop.regions[0]].arguments) {
    const std::optional<Ownership::Rule> rule = find_rule(function, index, accesses);
    if (!rule) return std::nullopt;
    ownership.rules.push_back(*rule);
  }
  return ownership;
}

}  // namespace raddle::passes
