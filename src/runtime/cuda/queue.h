// The default stream, and its order with our other streams and those of other libraries.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/cuda/gpu.h"
#include "runtime/fork.h"

namespace raddle::runtime::cuda {

class Queue {
 public:
  /// The legacy default stream of the primary context. The driver's blocking copies use it too.
  static constexpr OpaqueStream* stream = nullptr;

  static Queue& get();

  /// What is added to `later` waits for what is now in `earlier`.
  void order(Stream earlier, Stream later);
  /// Waits for the default stream and the blocking ones.
  Status finish();

  // As in `Backend`.
  void wait_for(Stream other) { order(other, stream); }
  void make_wait(Stream other) { order(stream, other); }
  void keep_while_busy(const std::shared_ptr<const void>& owner);
  void release_finished();

  /// How many blocking streams we have. The driver orders whatever is added to the default stream with all of theirs.
  std::atomic<int> blocking_streams = 0;

 private:
  struct Kept {
    Event last_use;
    std::shared_ptr<const void> owner;
  };

  /// Marks the end of what is now in the stream. `mutex_` must be held.
  Status mark(Stream marked, Event& event);

  const Gpu& gpu_ = Gpu::get();
  BriefMutex mutex_;
  std::deque<Kept> kept_;  ///< Oldest first.
  std::vector<Event> spare_events_;
};

}  // namespace raddle::runtime::cuda
