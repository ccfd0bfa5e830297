#include "runtime/waiting.h"

#include <utility>

#include "raddle/core/waiting.h"

namespace raddle {
namespace {

std::atomic<WaitWrapper> wait_wrapper = nullptr;  // NOLINT(*-avoid-non-const-global-variables): one for the process.

}  // namespace

void set_wait_wrapper(WaitWrapper wrapper) { wait_wrapper = wrapper; }

namespace runtime {

void wrap_wait(const std::function<void()>& wait) {
  const WaitWrapper wrapper = wait_wrapper;
  wrapper != nullptr ? wrapper(wait) : wait();
}

void RecursiveMutex::lock() {
  if (generation_ != fork_generation() || holder_ != std::this_thread::get_id()) {
    mutex_.lock();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    generation_.store(fork_generation(), std::memory_order_release);
    depth_ = paused_ = 0;
  }
  if (depth_++ == paused_) ForkDelay::begin();
}

void RecursiveMutex::unlock() {
  const bool ends_delay = --depth_ == paused_;
  if (depth_ == 0) {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  if (ends_delay) ForkDelay::end();
}

RecursiveMutex::Pause::Pause(RecursiveMutex& mutex)
    : mutex_(mutex), outer_paused_(std::exchange(mutex.paused_, mutex.depth_)) {
  if (outer_paused_ < mutex_.depth_) ForkDelay::end();
}

RecursiveMutex::Pause::~Pause() {
  if (outer_paused_ < mutex_.depth_) ForkDelay::begin();
  mutex_.paused_ = outer_paused_;
}

}  // namespace runtime
}  // namespace raddle
