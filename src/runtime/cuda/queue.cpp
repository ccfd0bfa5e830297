#include "runtime/cuda/queue.h"

#include <cstdint>
#include <utility>

namespace raddle::runtime::cuda {
namespace {

/// The legacy stream has two handles: null, and CU_STREAM_LEGACY.
bool is_legacy(Stream stream) { return reinterpret_cast<std::uintptr_t>(stream) <= 1; }

}  // namespace

Queue& Queue::get() {
  // Never destroyed: at exit, the libraries whose memory it keeps may be gone.
  static auto* const queue = new Queue;
  return *queue;
}

Status Queue::mark(Stream marked, Event& event) {
  constexpr unsigned without_timing = 2;
  const Api& api = gpu_.enter();
  if (spare_events_.empty()) {
    if (const Status status = api.create_event(&event, without_timing); status != success) return status;
    spare_events_.push_back(event);
  }
  event = spare_events_.back();
  const Status status = api.record_event(event, marked);
  if (status == success) spare_events_.pop_back();
  return status;
}

void Queue::order(Stream earlier, Stream later) {
  if (is_legacy(earlier) && is_legacy(later)) return;
  const std::scoped_lock lock(mutex_);
  Event event = nullptr;
  gpu_.api.check(mark(earlier, event), "mark a stream");
  // A wait is for the event as it is now, so the event is free again at once.
  spare_events_.push_back(event);
  gpu_.api.check(gpu_.api.wait_for_event(later, event, 0), "order two streams");
}

Status Queue::finish() {
  // Only what is added to the default stream is promised to wait for the others.
  if (blocking_streams > 0) {
    const std::scoped_lock lock(mutex_);
    Event event = nullptr;
    if (const Status status = mark(stream, event); status != success) return status;
    spare_events_.push_back(event);
  }
  return gpu_.enter().synchronise_stream(stream);
}

void Queue::keep_while_busy(const std::shared_ptr<const void>& owner) {
  if (blocking_streams > 0 || gpu_.enter().query_stream(stream) == not_ready) {
    const std::scoped_lock lock(mutex_);
    Event event = nullptr;
    if (mark(stream, event) == success) {
      kept_.push_back({event, owner});
    } else {
      gpu_.api.synchronise_context();  // Destructors call this, so it cannot throw.
    }
  }
  release_finished();
}

void Queue::release_finished() {
  std::vector<std::shared_ptr<const void>> finished;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  while (!kept_.empty() && gpu_.enter().query_event(kept_.front().last_use) != not_ready) {
    spare_events_.push_back(kept_.front().last_use);
    finished.push_back(std::move(kept_.front().owner));
    kept_.pop_front();
  }
}

}  // namespace raddle::runtime::cuda
