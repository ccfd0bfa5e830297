#pragma once

#include <algorithm>
#include <vector>

#include "runtime/backend.h"

namespace raddle::runtime {

/// Where arrays lie when they are copied into one block. Those that overlap travel as one run, so they still do.
struct Bundle {
  struct Run {
    Address low;
    Address high;
    std::size_t offset;  ///< In the block.
  };

  /// An array keeps its alignment, up to this.
  static constexpr std::size_t kept_alignment = 16;

  /// Adds an array that lies in [low, high), and gives the offset of `address`. Arrays must come in order of `low`.
  std::size_t add(Address address, Address low, Address high) {
    constexpr std::size_t run_alignment = 256;
    if (runs.empty() || low >= runs.back().high) {
      runs.push_back({low, high, round_up(bytes, run_alignment) + (low % kept_alignment)});
    }
    Run& run = runs.back();
    run.high = std::max(run.high, high);
    bytes = run.offset + (run.high - run.low);
    return run.offset + (address - run.low);
  }

  /// Copies the runs from the host to a block on the device.
  void upload(Backend& backend, Address block) const {
    for (const auto& [low, high, offset] : runs) {
      if (low != high) backend.upload(block + offset, host_pointer(low), high - low);
    }
  }

  std::vector<Run> runs;
  std::size_t bytes = 0;
};

}  // namespace raddle::runtime
