// The stream that all our work goes to, and its order with the streams of other libraries.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/cuda/gpu.h"

namespace raddle::runtime::cuda {

/// Its members are those of the same names in `Backend`.
class Queue {
 public:
  /// The legacy default stream of the primary context. The driver's blocking copies use it too.
  static constexpr OpaqueStream* stream = nullptr;

  static Queue& get();

  void wait_for(Stream other) { order(other, stream); }
  void make_wait(Stream other) { order(stream, other); }
  void keep_while_busy(const std::shared_ptr<const void>& owner);
  void release_finished();

 private:
  struct Kept {
    Event last_use;
    std::shared_ptr<const void> owner;
  };

  void order(Stream earlier, Stream later);
  /// Marks the end of what is now in the stream. `mutex_` must be held.
  Status mark(Stream marked, Event& event);

  const Gpu& gpu_ = Gpu::get();
  std::mutex mutex_;
  std::deque<Kept> kept_;  ///< Oldest first.
  std::vector<Event> spare_events_;
};

}  // namespace raddle::runtime::cuda
