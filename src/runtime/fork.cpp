#include "runtime/fork.h"

#include <pthread.h>

#include <bit>
#include <chrono>
#include <thread>

#include "runtime/waiting.h"

namespace raddle::runtime {
namespace {

/// Of `delays`. A fork that is only waiting holds nobody up, so delays may nest and may wait for each other.
constexpr int forking = -1;

// NOLINTBEGIN(*-avoid-non-const-global-variables): they describe the process.
std::atomic<int> delays = 0;
std::atomic<std::uint32_t> generation = 0;
// NOLINTEND(*-avoid-non-const-global-variables)

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

void before_fork() {
  // Keeping the lock of the caller's language stops new delays from starting. But one under way may need it, to free
  // another library's array, so it is let go now and then, ever more seldom.
  std::uint64_t turns = 0;
  constexpr std::uint64_t patience = 32;
  for (int none = 0; !delays.compare_exchange_strong(none, forking); none = 0) {
    ++turns;
    const bool lets_go = turns >= patience && std::has_single_bit(turns);
    lets_go ? wrap_wait(pause_briefly) : pause_briefly();
  }
}

void in_parent() { delays = 0; }

void in_child() {
  ++generation;
  delays = 0;
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

std::uint32_t fork_generation() { return generation.load(std::memory_order_relaxed); }

void ForkDelay::begin() {
  for (int count = delays; count == forking || !delays.compare_exchange_weak(count, count + 1); count = delays) {
    if (count == forking) pause_briefly();
  }
}

void ForkDelay::end() { --delays; }

void LongMutex::lock() {
  const std::uint32_t ours = fork_generation() + 1;
  const auto is_taken = [&] { return holder_.exchange(ours, std::memory_order_acquire) == ours; };
  if (!is_taken()) return;
  // The holder may need the caller's language to finish.
  wrap_wait([&] {
    while (is_taken()) holder_.wait(ours, std::memory_order_relaxed);
  });
}

void LongMutex::unlock() {
  holder_ = 0;
  holder_.notify_one();
}

}  // namespace raddle::runtime
