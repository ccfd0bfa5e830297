#pragma once

#include "algorithms/scratch.h"
#include "raddle/algorithms/scan.h"

namespace raddle::algorithms {

/// Throws unless it can reduce or scan that type.
void check_combiner(Opcode combiner, const ValueType& element);
/// `reduce_cells`, for one axis or more.
std::vector<Bits> reduce_all(const View& cells, Opcode combiner);

/// `scan`, of the first `count` cells, with no checks.
void scan_first(std::int64_t count, const View& to, const View& from, Opcode combiner, Scan kind, Scratch& scratch);

}  // namespace raddle::algorithms
