#include "driver/observer.h"

#include <fmt/core.h>

#include <algorithm>

#include "driver/annex.h"
#include "raddle/driver/no_derivative.h"

namespace raddle::driver {

ObserverScope::ObserverScope(const std::shared_ptr<Observer>& observer) : scope_(Scope::open({}, nullptr)) {
  scope_->observer = observer;
}

Observing::Observing(const Device& device) {
  for (std::shared_ptr<Observer>& observer : observers_of(device.state())) {
    if (observer->is_busy) break;
    observer_ = std::move(observer);
  }
  if (!observer_) return;
  refuse_in_recording(device.state(), "be differentiated");
  observer_->is_busy = true;
}

Observing::~Observing() {
  if (observer_) observer_->is_busy = false;
}

std::shared_ptr<Observer> follower_of(const View& view) {
  for (std::shared_ptr<Observer>& observer : open_observers()) {
    // Any device may be lent another library's memory.
    const bool can_reach = view.device() == observer->device || is_foreign(view);
    if (can_reach && observer->follows(view)) return std::move(observer);
  }
  return nullptr;
}

void refuse_followers_elsewhere(const Device& device, std::span<const Argument> arguments) {
  if (open_observers().empty()) return;
  for (const Argument& argument : arguments) {
    const std::shared_ptr<Observer> follower =
        argument.view != nullptr && *argument.view ? follower_of(*argument.view) : nullptr;
    if (follower && follower->device != device) {
      throw Error(ErrorKind::argument, "a derivative cannot follow an array into a launch on another device");
    }
  }
}

bool is_open(const std::weak_ptr<Observer>& observer) {
  const std::shared_ptr<Observer> held = observer.lock();
  return held && std::ranges::count(observers_of(held->device.state()), held) > 0;
}

}  // namespace raddle::driver

void raddle::refuse_derivative(const View& view, std::string_view algorithm, std::string_view cure) {
  if (driver::follower_of(view)) {
    throw Error(ErrorKind::argument,
                fmt::format("cannot differentiate {} of {}; {}", algorithm, driver::describe(view), cure));
  }
}
