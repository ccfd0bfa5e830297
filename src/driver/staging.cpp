#include "driver/staging.h"

#include <algorithm>
#include <cstdlib>

#include "driver/transfer.h"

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

std::size_t Packing::add(const View::State& view) {
  constexpr std::size_t alignment = 256;
  if (runs.empty() || view.low >= runs.back().high) {
    runs.push_back({view.low, view.high, runtime::round_up(bytes, alignment) + (view.low % 16)});
  }
  Run& run = runs.back();
  run.high = std::max(run.high, view.high);
  bytes = run.offset + (run.high - run.low);
  return run.offset + (view.address - run.low);
}

void launch_with_loans(Device::State& device, const runtime::Executable& code, std::span<Bits> slots,
                       std::vector<Loan> loans) {
  std::ranges::sort(loans, {}, [](const Loan& loan) { return loan.view->low; });
  Packing packing;
  for (const Loan& loan : loans) slots[loan.slot] = packing.add(*loan.view);

  const Scratch scratch(device, packing.bytes);
  runtime::Backend& backend = *device.backend;
  for (const Loan& loan : loans) slots[loan.slot] += scratch.address();
  for (const Packing::Run& run : packing.runs) {
    if (run.low != run.high)
      backend.upload(scratch.address() + run.offset, runtime::host_pointer(run.low), run.high - run.low);
  }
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
