// Stopping Raddle's work from another thread, or from a signal handler.
#pragma once

#include <atomic>
#include <exception>

namespace raddle {

/// It is no `Error`, so code that recovers from those does not swallow it.
class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override;
};

/// While one lives and its flag is true, this thread throws `Interrupted` at its next launch or step of compiling.
/// Only the innermost scope counts, and none does while an exception is being handled, so cleaning up can launch.
class InterruptScope {
 public:
  explicit InterruptScope(const std::atomic<bool>& flag);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  const std::atomic<bool>* outer_;
};

}  // namespace raddle
