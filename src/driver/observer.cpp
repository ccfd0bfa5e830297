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
  if (!view.device()) return nullptr;
  for (std::shared_ptr<Observer>& observer : observers_of(view.device()->state())) {
    if (observer->follows(view)) return std::move(observer);
  }
  return nullptr;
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
