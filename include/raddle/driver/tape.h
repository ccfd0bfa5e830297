// Reverse mode over a sequence of launches.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "raddle/driver/derivatives.h"

namespace raddle {

struct TapeOptions {
  /// Start by zeroing every gradient on the device.
  bool clear_gradients = true;
  /// Keep memory that grows as the square root of the number of launches, and run each launch once more.
  bool checkpointing = false;
  /// Check as it goes for what would spoil the gradient: iterations that race, and fields that lack a gradient.
  bool validation = false;
  /// `backward` throws unless finite differences agree with the gradients of these.
  std::vector<View> check;
  /// Of the tape's memory; 0 for all that the device has.
  std::int64_t max_bytes = 0;
};

/// While one is recording, it sees this thread's launches, fills, copies and writes on the device.
class Tape {
 public:
  /// Zeroes the loss, which is one float with a gradient.
  explicit Tape(const View& loss, TapeOptions options = {});
  template <class Field>
    requires requires(const Field& field) { View(field.view()); }
  explicit Tape(const Field& loss, TapeOptions options = {}) : Tape(loss.view(), std::move(options)) {}
  /// With no loss, set the gradients of the outputs before `backward`.
  explicit Tape(const Device& device, TapeOptions options = {});
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// Stops recording, sets the loss's gradient to 1 and runs the steps backwards. Fields end with the values that they
  /// had before the call.
  void backward();
  /// Stops recording, for any number of calls of `backward` after other work. It copies what they need of Raddle's own
  /// memory; another library's must be left alone.
  void stop();
  /// What it holds on the device.
  [[nodiscard]] std::int64_t bytes() const;

 private:
  class State;
  friend void with_gradient(const Device&, const std::function<void()>&, std::function<void()>);

  std::shared_ptr<State> state_;
};

/// Runs `forward`. If a tape is recording, its backward pass calls `backward` in place of those steps' adjoints, on
/// memory as they left it. An empty `backward` does nothing.
void with_gradient(const Device& device, const std::function<void()>& forward, std::function<void()> backward);
inline void without_gradient(const Device& device, const std::function<void()>& forward) {
  with_gradient(device, forward, {});
}

/// Runs `body` under a tape, and then the backward pass.
template <class Loss, std::invocable Body>
void differentiate(const Loss& loss, const Body& body, TapeOptions options = {}) {
  Tape tape(loss, std::move(options));
  body();
  tape.backward();
}

}  // namespace raddle
