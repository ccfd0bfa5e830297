// Steps of a tape for which the user's own gradient stands.
#pragma once

#include <functional>

#include "driver/region.h"
#include "driver/snapshots.h"

namespace raddle::driver {

struct Replacement {
  /// Calls `backward`, and then puts back what it overwrote of the `guarded` cells, which earlier steps still need. It
  /// throws rather than read `stale` cells that the steps did not use, as the tape has not kept those.
  void run_backward(const Device& device, const Cover& guarded, const Cover& stale, Arena& arena) const;

  std::function<void()> backward;
  Cover used;           ///< By the steps, in kernels or on the host.
  Cover written_later;  ///< Until the next replacement has ended.
};

}  // namespace raddle::driver
