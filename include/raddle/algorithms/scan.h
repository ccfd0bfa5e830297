#pragma once

#include <cstdint>
#include <optional>

#include "raddle/embed/field.h"

namespace raddle {

/// Replaces each of the first `count` cells, or of all, by the sum of itself and those before it. The cells have one
/// axis, and hold numbers, vectors or matrices. Integers wrap, and floats are added in an unspecified grouping.
void prefix_sum(const View& cells, std::optional<std::int64_t> count = {});

inline void prefix_sum(const embed::UntypedField& cells, std::optional<std::int64_t> count = {}) {
  prefix_sum(cells.view(), count);
}

}  // namespace raddle
