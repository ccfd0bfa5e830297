#pragma once

#include <pthread.h>

#include <cstddef>
#include <functional>

namespace raddle::runtime::cpu {

/// A thread that is sure of its stack. What a `std::thread` gets depends on `ulimit -s`: with no limit, only 2 MiB.
class Thread {
 public:
  /// The work can use that much stack, and must not throw. This throws if the system refuses the thread.
  Thread(std::size_t stack_bytes, std::function<void()> work);
  /// Waits for the work to end.
  ~Thread() { pthread_join(handle_, nullptr); }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

 private:
  std::function<void()> work_;
  pthread_t handle_{};
};

}  // namespace raddle::runtime::cpu
