// The calling convention of a CPU task. Generated code reads `Worker` directly, so it links against nothing of ours.
#pragma once

#include <cstdint>

#include "raddle/core/types.h"

namespace raddle::runtime::cpu {

struct Piece {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct Worker {
  /// The next piece of [0, count) for this worker; empty when none is left. Every worker passes the same count and
  /// grain, the least work that is worth a claim. Pieces begin at multiples of the grain.
  Piece (*claim)(Worker* self, std::int64_t count, std::int64_t grain);
  std::int32_t index;
};

using TaskFunction = void (*)(const Bits* slots, Worker* worker);

}  // namespace raddle::runtime::cpu
