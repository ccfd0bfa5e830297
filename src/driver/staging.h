#pragma once

#include <span>
#include <vector>

#include "driver/device_state.h"
#include "driver/view_state.h"

namespace raddle::driver {

/// Where views lie when they are copied into one block. Those that overlap travel as one run, so they still do.
struct Packing {
  struct Run {
    runtime::Address low;
    runtime::Address high;
    std::size_t offset;  ///< In the block.
  };

  /// Takes views in order of their lowest address, and gives the offset of each one's `address`.
  std::size_t add(const View::State& view);

  std::vector<Run> runs;
  std::size_t bytes = 0;
};

/// Host memory that a kernel on a GPU uses.
struct Loan {
  const View::State* view;
  std::uint32_t slot;  ///< Holds the view's address.
  bool written;
};

/// Copies the loans to the device, launches, and copies back those that are written. Views that overlap on the host
/// overlap in the same way on the device, and keep their strides and alignment.
void launch_with_loans(Device::State& device, const runtime::Executable& code, std::span<Bits> slots,
                       std::vector<Loan> loans);

}  // namespace raddle::driver
