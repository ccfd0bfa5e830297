// Reductions, scans and compaction of cells that have one axis, and hold numbers, vectors or matrices. A combiner is
// add, mul, min, max, bit_and, bit_or or bit_xor. Integers wrap, and floats are combined in an unspecified grouping.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "raddle/embed/components.h"
#include "raddle/embed/field.h"

namespace raddle {

/// Each component of all the cells combined. With none, it is what a scan starts from.
std::vector<Bits> reduce_cells(const View& cells, Opcode combiner = Opcode::add);

template <class T>
T reduce_cells(const Field<T>& cells, Opcode combiner = Opcode::add) {
  return embed::from_components<T>(reduce_cells(cells.view(), combiner));
}

enum class Scan : std::uint8_t {
  inclusive,
  /// Of the cells before. The first gets 0 for a sum, and infinity for a float minimum.
  exclusive,
};

/// Sets each cell of `to` to the combination of those of `from` up to it. They are the same cells, or do not overlap.
void scan(const View& to, const View& from, Opcode combiner = Opcode::add, Scan kind = Scan::inclusive);

inline void scan(const embed::UntypedField& to, const embed::UntypedField& from, Opcode combiner = Opcode::add,
                 Scan kind = Scan::inclusive) {
  scan(to.view(), from.view(), combiner, kind);
}

/// Replaces each of the first `count` cells, or of all, by the sum of itself and those before it.
void prefix_sum(const View& cells, std::optional<std::int64_t> count = {});

inline void prefix_sum(const embed::UntypedField& cells, std::optional<std::int64_t> count = {}) {
  prefix_sum(cells.view(), count);
}

/// Copies the cells of `from` whose flags are not zero to the start of `to`, in order, as far as they fit. Returns how
/// many flags are set. `to` overlaps neither of the others.
std::int64_t compact(const View& to, const View& from, const View& flags);

inline std::int64_t compact(const embed::UntypedField& to, const embed::UntypedField& from,
                            const embed::UntypedField& flags) {
  return compact(to.view(), from.view(), flags.view());
}

}  // namespace raddle
