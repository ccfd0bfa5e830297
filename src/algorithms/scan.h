#pragma once

#include "algorithms/scratch.h"
#include "raddle/algorithms/scan.h"

namespace raddle::algorithms {

/// `scan`, of the first `count` cells, with no checks.
void scan_first(std::int64_t count, const View& to, const View& from, Opcode combiner, Scan kind, Scratch& scratch);

}  // namespace raddle::algorithms
