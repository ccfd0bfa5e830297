// A stretch of a tape that is kept only as a list of steps, with the memory that they start from.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "driver/reel.h"

namespace raddle::driver {

struct Segment {
  struct Write {
    Region region;
    View contents;
    bool cuts;
    bool starts;  ///< It gives starting values, to cells that no step has used.
  };
  struct Launch {
    Invocation invocation;
    Role role;
    bool starts;  ///< As for a write.
  };
  struct Call {
    std::function<void()> backward;
    const Cover* needs;
  };

  void write_starting_values() const;
  /// If there is no reel, it only has the same effect on memory, from whatever starting values are there.
  void run_again(Reel* reel) const;

  Journal start;
  std::vector<std::variant<Launch, Write, Call>> steps;
};

}  // namespace raddle::driver
