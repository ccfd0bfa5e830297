#pragma once

#include <span>
#include <vector>

#include "driver/device_state.h"
#include "driver/view_state.h"

namespace raddle::driver {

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
