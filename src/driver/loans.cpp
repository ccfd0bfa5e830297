#include "driver/loans.h"

#include <algorithm>
#include <cstdlib>

#include "driver/transfer.h"
#include "runtime/bundle.h"

namespace raddle::driver {
namespace {

using runtime::Address;

/// Whether every byte from the view's lowest to its highest is its own, in whatever order.
bool has_no_gaps(const View::State& view) {
  std::vector<Layout::Digit> digits;
  for (const Layout::Axis& axis : view.layout.axes) {
    for (const auto& [extent, stride] : axis.digits) digits.push_back({extent, std::abs(stride)});
  }
  std::ranges::sort(digits, std::greater(), &Layout::Digit::stride);
  return Layout{{{0, std::move(digits)}}}.is_contiguous();
}

}  // namespace

void launch_with_loans(Device::State& device, const runtime::Executable& code, std::span<Bits> slots,
                       std::vector<Loan> loans) {
  std::ranges::sort(loans, {}, [](const Loan& loan) { return loan.view->low; });
  runtime::Bundle bundle;
  for (const auto& [view, slot, written] : loans) slots[slot] = bundle.add(view->address, view->low, view->high);

  const Scratch scratch(device, bundle.bytes);
  runtime::Backend& backend = *device.backend;
  for (const Loan& loan : loans) slots[loan.slot] += scratch.address();
  bundle.upload(backend, scratch.address());
  code.launch(slots);

  for (const Loan& loan : loans) {
    const View::State& view = *loan.view;
    if (!loan.written || view.low == view.high) continue;
    const Address low = slots[loan.slot] - (view.address - view.low);
    if (has_no_gaps(view)) {
      backend.download(runtime::host_pointer(view.low), low, view.high - view.low);
    } else {
      std::vector<std::byte> image(view.high - view.low);
      backend.download(image.data(), low, image.size());
      copy_from_image(view, image.data());
    }
  }
  backend.synchronise();
}

}  // namespace raddle::driver
