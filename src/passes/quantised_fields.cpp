#include "passes/quantised_fields.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace raddle::passes {
namespace {

/// Whether some of the terms could add up to more than an i32 holds.
bool may_overflow(const ir::Function& function, const Affine& index) {
  const auto size = [](auto number) { return std::abs(static_cast<double>(number)); };
  double most = size(static_cast<std::int32_t>(index.constant));
  for (const auto& [value, coefficient] : index.terms) {
    const ir::Interval range = function[value].range;
    most += size(static_cast<std::int32_t>(coefficient)) * std::max(size(range.low), size(range.high));
  }
  return most >= 0x1p31;
}

}  // namespace

SplitIndex SplitIndex::of(const ir::Function& function, const ir::Op& access, std::size_t axis, std::int64_t cells) {
  const ir::Value subscript = function.subscript(access)[axis];
  Affine index = Affine::of(function, subscript);
  SplitIndex split;
  if (cells > 1 && index.terms != std::vector<Affine::Term>{{subscript, 1}} && may_overflow(function, index)) {
    // Wrapping keeps a cell's place in its word only if words divide 2^32.
    split.may_wrap = std::has_single_bit(static_cast<std::uint64_t>(cells));
    if (!split.may_wrap) index = {.terms = {{subscript, 1}}};
  }
  for (const auto& [value, coefficient] : index.terms) {
    const std::int64_t factor = static_cast<std::int32_t>(coefficient);
    factor % cells == 0 ? split.words.add(value, factor / cells) : split.rest.add(value, factor);
  }
  const std::int64_t constant =
      static_cast<std::int32_t>(index.constant - function[access.memory].layout.axes[axis].origin);
  const std::int64_t rest = ((constant % cells) + cells) % cells;
  split.rest.constant = rest;
  split.words.constant = (constant - rest) / cells;
  return split;
}

}  // namespace raddle::passes
