// A submission costs as much as dozens of launches, so commands gather in a batch. It goes to the GPU when it is full,
// when someone waits for it, or when the program stops adding to it. Batches start small after a wait, so that an idle
// GPU soon has work, and grow while it is busy.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/vulkan/command_list.h"

namespace raddle::runtime::vulkan {

/// Batches are numbered from 1, and end in that order.
using Serial = std::uint64_t;

class Queue {
 public:
  Queue(const Gpu& gpu, const Heap& heap);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  /// Calls `record` with the open batch, and returns that batch's number.
  template <class Record>
  Serial add(const Record& record) {
    refuse_if_inherited();
    std::unique_lock lock(mutex_);
    if (!open_) open_batch();
    record(*open_);
    const Serial serial = submitted_ + 1;
    if (open_->size() >= batch_size_) send_full_batch(lock);
    return serial;
  }

  /// Has the GPU start on the batch, if it has not been given it yet.
  void flush(Serial serial);
  [[nodiscard]] bool is_done(Serial serial);
  void wait(Serial serial);
  /// Waits for everything so far.
  void finish();
  /// The same for destructors. A failure is left for the next caller to find.
  void drain() noexcept;
  [[nodiscard]] bool has_raised_failure() const { return has_raised_failure_; }

 private:
  struct Batch {
    Serial serial;
    std::unique_ptr<CommandList> commands;
  };

  static constexpr std::size_t smallest_batch = 8;
  static constexpr std::size_t largest_batch = 256;
  static constexpr Serial latest = UINT64_MAX;

  // These four need the lock.
  void open_batch();
  void send_full_batch(std::unique_lock<std::mutex>& lock);
  void submit() noexcept;
  void submit_through(Serial serial) noexcept;

  void submit_stragglers();
  /// Submits the batch if need be, and waits for it.
  void settle(Serial serial) noexcept;
  bool has_reached(Serial serial) noexcept;
  void await(Serial serial) noexcept;
  void note(VkResult result) noexcept;
  void check();

  const Gpu& gpu_;
  const Heap& heap_;
  Owned<VkSemaphore> timeline_;  ///< Counts the batches that have ended.
  std::atomic<Serial> accepted_ = 0;
  std::atomic<Serial> ended_ = 0;
  /// Once a batch is lost, nothing that follows can be trusted.
  std::atomic<VkResult> failure_ = VK_SUCCESS;
  std::atomic<bool> has_raised_failure_ = false;

  std::mutex mutex_;
  std::unique_ptr<CommandList> open_;
  std::deque<Batch> sent_;  ///< Oldest first. Those that have ended wait here to be used again.
  Serial submitted_ = 0;
  std::size_t batch_size_ = smallest_batch;

  std::condition_variable wake_;
  bool is_watcher_asleep_ = false;
  bool is_closing_ = false;
  std::thread watcher_;  ///< Runs `submit_stragglers`.
};

}  // namespace raddle::runtime::vulkan
