#include "passes/quantised_fields.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace raddle::passes {
namespace {

/// No sum of the constant and some of the terms is further from 0.
double reach_of(const ir::Function& function, const Affine& index) {
  const auto size = [](auto number) { return std::abs(static_cast<double>(number)); };
  double reach = size(static_cast<std::int32_t>(index.constant));
  for (const auto& [value, coefficient] : index.terms) {
    const ir::Interval range = function[value].range;
    reach += size(static_cast<std::int32_t>(coefficient)) * std::max(size(range.low), size(range.high));
  }
  return reach;
}

}  // namespace

SplitIndex SplitIndex::of(const ir::Function& function, const ir::Op& access, std::size_t axis, std::int64_t cells) {
  const ir::Value subscript = function.subscript(access)[axis];
  const auto origin = static_cast<std::uint64_t>(function[access.memory].layout.axes[axis].origin);
  const Affine whole{.terms = {{subscript, 1}}, .constant = -origin};
  Affine index = Affine::of(function, subscript);
  index.constant -= origin;

  SplitIndex split;
  if (cells > 1 && reach_of(function, index) + static_cast<double>(cells) >= 0x1p31) {
    // Wrapping keeps a cell's place in its word only if the cells there divide 2^32.
    if (index == whole || !std::has_single_bit(static_cast<std::uint64_t>(cells))) return {.rest = whole};
    split.may_wrap = true;
  }
  for (const auto& [value, coefficient] : index.terms) {
    const std::int64_t factor = static_cast<std::int32_t>(coefficient);
    factor % cells == 0 ? split.words.add(value, factor / cells) : split.rest.add(value, factor);
  }
  const std::int64_t constant = static_cast<std::int32_t>(index.constant);
  const std::int64_t rest = ((constant % cells) + cells) % cells;
  split.rest.constant = rest;
  split.words.constant = (constant - rest) / cells;
  return split;
}

}  // namespace raddle::passes
