// Whether a loop over the one-bit cells of a word can take them all at once, as `lib::Slices`.
#pragma once

#include <optional>
#include <unordered_map>

#include "passes/quantised_fields.h"

namespace raddle::passes {

/// The values that differ from cell to cell.
struct SlicePlan {
  /// The loop's index, or that plus something uniform.
  static constexpr std::int64_t index = -1;

  /// For each, `index`, or else the largest that it can be. It is not negative.
  std::unordered_map<std::uint32_t, std::int64_t> varying;
};

/// Nothing if the loop does more than compare, select, add and multiply small numbers, read and write one-bit cells,
/// and add to counters.
std::optional<SlicePlan> plan_slices(const ir::Function& function, const ir::Op& loop, const QuantisedFields& fields,
                                     const std::vector<std::uint32_t>& uses);

}  // namespace raddle::passes
