// Waits during which the caller's language may run its other threads: see `raddle/core/waiting.h`.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "runtime/fork.h"

namespace raddle::runtime {

void wrap_wait(const std::function<void()>& wait);

/// Guards bookkeeping that is interleaved with long work. A fork waits for the bookkeeping only, and the child finds
/// the mutex unlocked.
class RecursiveMutex {
 public:
  void lock();
  void unlock();

  /// The holder keeps the mutex, but what it guards must make sense meanwhile, to a child and to the caller's language.
  template <class Work>
  void do_long_work(const Work& work) {
    const Pause pause(*this);
    wrap_wait(std::cref(work));
  }

 private:
  class Pause {
   public:
    explicit Pause(RecursiveMutex& mutex);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    RecursiveMutex& mutex_;
    int outer_paused_;
  };

  LongMutex mutex_;
  std::atomic<std::thread::id> holder_;
  /// A child's new thread may have the id of one that the fork left behind.
  std::atomic<std::uint32_t> generation_ = 0;
  int depth_ = 0;
  int paused_ = 0;  ///< How much of the depth lies outside long work. Forks wait while there is more.
};

}  // namespace raddle::runtime
