#include "algorithms/scratch.h"

#include <algorithm>
#include <utility>

#include "algorithms/library_kernel.h"
#include "driver/device_state.h"
#include "driver/route.h"

namespace raddle::algorithms {
namespace {

bool goes_straight_to(const Device& device) {
  const driver::Route route = driver::Route::of(device.state());
  return route.recording == nullptr && route.stream == nullptr;
}

}  // namespace

Scratch::Scratch(const Device& device) : device_(device), is_kept_(goes_straight_to(device)) {
  if (!is_kept_) return;
  const std::scoped_lock lock(device.state().library_mutex);
  spare_ = std::exchange(device.state().library_scratch, {});
}

Scratch::~Scratch() {
  if (!is_kept_) return;
  std::int64_t room = device_.state().is_gpu() ? 1 << 30 : 32 << 20;
  taken_.insert(taken_.end(), spare_.begin(), spare_.end());
  std::erase_if(taken_, [&](const View& view) {
    const std::int64_t bytes = view.layout().span() * byte_size(view.element_type().scalar);
    if (bytes > room) return true;
    room -= bytes;
    return false;
  });
  const std::scoped_lock lock(device_.state().library_mutex);
  device_.state().library_scratch.swap(taken_);
}

View Scratch::take(const ValueType& element, std::int64_t length) {
  const auto is_alike = [&](const View& view) { return view.element_type() == element; };
  const auto found =
      std::ranges::find_if(spare_, [&](const View& view) { return is_alike(view) && view.cell_count() >= length; });
  if (found != spare_.end()) {
    taken_.push_back(*found);
    spare_.erase(found);
    return taken_.back();
  }
  std::erase_if(spare_, is_alike);
  return taken_.emplace_back(allocate(is_kept_ ? Device::State::unowned(device_) : device_, element, length));
}

}  // namespace raddle::algorithms
