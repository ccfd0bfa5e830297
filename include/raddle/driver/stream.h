// Streams let a GPU overlap independent work. On the CPU, work is done by the time its call returns, in a stream or
// not.
#pragma once

#include <memory>

#include "raddle/driver/device.h"

namespace raddle {
namespace driver {
struct Scope;
}

/// The moment at which a device reaches a point in its work. Copies share it.
class Event {
 public:
  [[nodiscard]] bool is_done() const;
  /// The host waits for it.
  void synchronise() const;
  /// By the device's clock. Waits for both.
  [[nodiscard]] double seconds_since(const Event& earlier) const;

  struct State;
  explicit Event(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  [[nodiscard]] const State& state() const;

 private:
  std::shared_ptr<const State> state_;
};

/// Launches, fills and copies that run in order, and may overlap with those of other streams. Work outside any stream,
/// and whatever involves the host, comes after all earlier work and before all later work. Copies share the stream, and
/// dropping the last waits for it.
class Stream {
 public:
  explicit Stream(const Device& device);

  /// The end of its work so far.
  [[nodiscard]] Event record_event() const;
  /// Its later work waits for the event. The host does not.
  void wait_for(const Event& event) const;
  /// The host waits for this stream alone. Prints and failed checks wait for `Device::synchronise` or a read.
  void synchronise() const;

  struct State;
  [[nodiscard]] const State& state() const;

 private:
  std::shared_ptr<const State> state_;
};

/// While one lives, this thread's work for the stream's device goes to the stream.
class StreamScope {
 public:
  explicit StreamScope(const Stream& stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  std::shared_ptr<driver::Scope> scope_;
};

/// The end of the work so far in this thread's stream, or of all the device's work if the thread is in none.
[[nodiscard]] Event record_event(const Device& device);

}  // namespace raddle
