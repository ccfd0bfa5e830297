#include "runtime/vulkan/queue.h"

#include <algorithm>
#include <chrono>

namespace raddle::runtime::vulkan {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How far the host may run ahead of the GPU.
constexpr Serial most_batches = 64;

/// The watcher looks this often. It submits a batch that has stopped growing, or that it has seen too many times.
constexpr auto look_interval = 200us;
constexpr int most_looks = 5;
/// It sleeps when it has found no batch this many times, as waking it costs the launch a system call.
constexpr int looks_before_sleep = 50;

/// A thread that sleeps in the driver wakes tens of microseconds late.
constexpr auto longest_spin = 2ms;

}  // namespace

Queue::Queue(const Gpu& gpu, const Heap& heap) : gpu_(gpu), heap_(heap) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  timeline_ = gpu.make<VkSemaphore>(gpu.vkCreateSemaphore, gpu.vkDestroySemaphore, info, "make a semaphore");
  watcher_ = std::thread([this] { submit_stragglers(); });
}

Queue::~Queue() {
  drain();
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  wake_.notify_one();
  watcher_.join();
}

void Queue::open_batch() {
  check();
  std::unique_ptr<CommandList> commands;
  if (!sent_.empty() && has_reached(sent_.front().serial)) {
    commands = std::move(sent_.front().commands);
    sent_.pop_front();
  } else {
    commands = std::make_unique<CommandList>(gpu_, heap_, CommandList::Kind::batch);
  }
  commands->begin();
  open_ = std::move(commands);
  if (is_watcher_asleep_) wake_.notify_one();
}

void Queue::send_full_batch(std::unique_lock<std::mutex>& lock) {
  submit();
  batch_size_ = std::min(4 * batch_size_, largest_batch);
  const Serial newest = submitted_;
  lock.unlock();
  if (newest > most_batches) await(newest - most_batches);
  check();
}

void Queue::submit() noexcept {
  const Serial serial = ++submitted_;
  VkSemaphore semaphore = timeline_.get();
  VkCommandBuffer commands = open_->handle();
  const VkTimelineSemaphoreSubmitInfo count{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                            .signalSemaphoreValueCount = 1,
                                            .pSignalSemaphoreValues = &serial};
  const VkSubmitInfo batch{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .pNext = &count,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands,
                           .signalSemaphoreCount = 1,
                           .pSignalSemaphores = &semaphore};
  note(open_->end());
  if (failure_ == VK_SUCCESS) note(gpu_.submit(batch));
  if (failure_ == VK_SUCCESS) accepted_ = serial;
  sent_.push_back({serial, std::move(open_)});
}

void Queue::submit_through(Serial serial) noexcept {
  if (serial > submitted_ && open_) submit();
}

void Queue::submit_stragglers() {
  std::unique_lock lock(mutex_);
  Serial seen = 0;
  std::size_t seen_size = 0;
  for (int looks = 0; !is_closing_; ++looks) {
    if (seen != submitted_) {
      seen = submitted_;
      seen_size = looks = 0;
    } else if (open_ && (open_->size() == seen_size || looks >= most_looks)) {
      submit();
    } else if (looks >= looks_before_sleep) {
      is_watcher_asleep_ = true;
      wake_.wait(lock, [&] { return open_ || seen != submitted_ || is_closing_; });
      is_watcher_asleep_ = false;
      looks = 0;
    }
    if (open_) seen_size = open_->size();
    wake_.wait_for(lock, look_interval, [&] { return is_closing_; });
  }
}

void Queue::check() {
  const VkResult failure = failure_;
  if (failure != VK_SUCCESS) has_raised_failure_ = true;
  gpu_.check(failure, "run a kernel");
}

void Queue::note(VkResult result) noexcept {
  gpu_.note(result);
  if (result < VK_SUCCESS) failure_ = result;
}

bool Queue::has_reached(Serial serial) noexcept {
  if (serial <= ended_) return true;
  Serial count = 0;
  const VkResult result = gpu_.vkGetSemaphoreCounterValue(gpu_.device, timeline_.get(), &count);
  // Some drivers release those who wait on a lost device by giving its semaphores the largest value.
  note(count == UINT64_MAX ? VK_ERROR_DEVICE_LOST : result);
  if (result != VK_SUCCESS || count < serial) return false;
  ended_ = count;
  return true;
}

void Queue::await(Serial serial) noexcept {
  // A batch that the driver refused will never end.
  serial = std::min<Serial>(serial, accepted_);
  // A software device needs the processor.
  const auto deadline = Clock::now() + (gpu_.adapter.is_software() ? 0ms : longest_spin);
  while (!has_reached(serial) && failure_ != VK_ERROR_DEVICE_LOST) {
    if (Clock::now() < deadline) continue;
    VkSemaphore semaphore = timeline_.get();
    const VkSemaphoreWaitInfo goal{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &serial};
    const VkResult result = gpu_.vkWaitSemaphores(gpu_.device, &goal, std::chrono::nanoseconds(1s).count());
    note(result);
    if (result < VK_SUCCESS) return;
  }
}

void Queue::flush(Serial serial) {
  refuse_if_inherited();
  const std::scoped_lock lock(mutex_);
  submit_through(serial);
}

bool Queue::is_done(Serial serial) {
  flush(serial);
  const bool has_ended = has_reached(serial);
  check();
  return has_ended;
}

void Queue::wait(Serial serial) {
  refuse_if_inherited();
  settle(serial);
  check();
}

void Queue::finish() { wait(latest); }

void Queue::drain() noexcept {
  if (!is_inherited()) settle(latest);
}

void Queue::settle(Serial serial) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    submit_through(serial);
    if (serial >= submitted_ && !open_) batch_size_ = smallest_batch;
  }
  await(serial);
}

}  // namespace raddle::runtime::vulkan
