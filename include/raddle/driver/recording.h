// Recording a sequence of launches once, to run it many times for less.
#pragma once

#include <concepts>
#include <memory>

#include "raddle/driver/device.h"

namespace raddle {
namespace driver {
struct Scope;
}

/// Launches, fills and copies, with their arguments. It keeps their arrays and code alive. Any thread may replay it.
class Recording {
 public:
  Recording() = default;

  /// Has the effect of making the same calls again, with new random numbers. On CUDA it is one launch of a graph.
  void replay() const;

  struct State;
  explicit Recording(std::shared_ptr<const State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<const State> state_;
};

/// While one lives, this thread's launches, fills and copies on the device are recorded instead of run. Those that
/// involve the host throw. Dropping it abandons the recording.
class Recorder {
 public:
  explicit Recorder(const Device& device);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// Ends the recording.
  [[nodiscard]] Recording finish();

 private:
  std::shared_ptr<driver::Scope> scope_;
};

/// Records what `body` does.
template <std::invocable Body>
[[nodiscard]] Recording record(const Device& device, Body body) {
  Recorder recorder(device);
  body();
  return recorder.finish();
}

}  // namespace raddle
