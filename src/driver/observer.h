// How a tape, or forward mode, sees a thread's work before it is done.
//
// Only the innermost observer is told. What it then does is shown to the next, so a tape inside forward mode has its
// adjoints, copies and notes differentiated like any other work: that is all there is to second derivatives.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "driver/invocation.h"
#include "driver/route.h"

namespace raddle::driver {

class Observer {
 public:
  explicit Observer(Device device) : device(std::move(device)) {}
  virtual ~Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  // Each must see that the work is done.
  virtual void launch(const Invocation& invocation, std::span<Bits> results) = 0;
  /// Work that replaces the cells with values from the host.
  virtual void write(const Region& region, const std::function<void()>& work) = 0;
  virtual void assign(const View& to, const View& from) = 0;

  /// The host is about to read the cells. Every observer is told.
  virtual void read(const Region& region) = 0;
  /// Whether it wants the derivative of what is now done with the view.
  [[nodiscard]] virtual bool follows(const View& /*view*/) const { return false; }

  const Device device;
  bool is_busy = false;
};

/// From now until it is dropped or closed, this thread's work goes to the observer.
class ObserverScope {
 public:
  explicit ObserverScope(const std::shared_ptr<Observer>& observer);
  ~ObserverScope() { close(); }
  ObserverScope(const ObserverScope&) = delete;
  ObserverScope& operator=(const ObserverScope&) = delete;

  void close() const { scope_->close(); }
  [[nodiscard]] bool is_open() const { return scope_->is_open; }

 private:
  std::shared_ptr<Scope> scope_;
};

/// The observer that must be told of this thread's work for the device, if any. While this lives, it is told no more.
class Observing {
 public:
  explicit Observing(const Device& device);
  ~Observing();
  Observing(const Observing&) = delete;
  Observing& operator=(const Observing&) = delete;

  explicit operator bool() const { return observer_ != nullptr; }
  Observer* operator->() const { return observer_.get(); }

 private:
  std::shared_ptr<Observer> observer_;
};

inline bool is_observed(const Device& device) { return static_cast<bool>(Observing(device)); }

/// The outermost observer that wants the derivative of what is now done with the view, or null.
std::shared_ptr<Observer> follower_of(const View& view);
/// Throws if an observer of another device wants the derivative of a launch's argument.
void refuse_followers_elsewhere(const Device& device, std::span<const Argument> arguments);
/// Whether this thread's work still goes to it.
bool is_open(const std::weak_ptr<Observer>& observer);
/// Tells each observer that the host, or a tensor, reads the view or one cell of it.
void announce_read(const View& view, std::span<const std::int64_t> cell = {});

/// This thread's open observer of that kind, or null.
template <class Kind>
std::shared_ptr<Kind> find_observer(const Device& device) {
  for (const std::shared_ptr<Observer>& observer : observers_of(device.state())) {
    if (auto found = std::dynamic_pointer_cast<Kind>(observer)) return found;
  }
  return nullptr;
}

bool is_in_forward_mode(const Device& device);
bool is_on_tape(const Device& device);
/// Runs either half of a step whose gradient is replaced. Forward mode throws if it takes a value through the host.
void run_replaced(const Device& device, const std::function<void()>& steps);

}  // namespace raddle::driver
