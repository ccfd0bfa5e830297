#include "passes/quantised_fields.h"

namespace raddle::passes {

SplitIndex SplitIndex::of(const ir::Function& function, const ir::Op& access, std::size_t axis, std::int64_t cells) {
  const Affine index = Affine::of(function, function.subscript(access)[axis]);
  SplitIndex split;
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
