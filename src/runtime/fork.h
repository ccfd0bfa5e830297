// A fork copies only its own thread, so a lock that another holds would stay held in the child for ever.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace raddle::runtime {

/// How many forks lie between this process and the one that loaded Raddle.
std::uint32_t fork_generation();

/// While one lives, forks wait. So the work that it covers must end by itself: it may run no code of the user's.
class ForkDelay {
 public:
  ForkDelay() { begin(); }
  ~ForkDelay() { end(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;

  static void begin();
  static void end();
};

/// Holding it is a `ForkDelay`.
class BriefMutex {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  std::mutex mutex_;
};

/// For holding while the user's code runs. A child finds it unlocked, so what it guards must make sense at any moment
/// outside a `ForkDelay`.
class LongMutex {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<std::uint32_t> holder_ = 0;  ///< One more than the generation that locked it.
};

}  // namespace raddle::runtime
