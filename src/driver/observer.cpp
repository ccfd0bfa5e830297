#include "driver/observer.h"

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

}  // namespace raddle::driver
