// Fields that are packed into the words of another. `docs/quantised.md` has the rules.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "raddle/core/quantised.h"
#include "raddle/driver/view.h"

namespace raddle {

// `words` is a field of unsigned integers, dense or sparse. `View::join` makes a vector of such members.

/// A field for each member, with the words' indices. A store may clear the bits that no member uses.
std::vector<View> packed_members(const View& words, const Packing& packing);
/// An array in which each word holds a group of cells, that many along each axis.
View packed_array(const View& words, const Quantised& type, std::span<const std::int64_t> cells,
                  std::span<const std::int64_t> origins = {});

}  // namespace raddle
