#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

#include "runtime/vulkan/loop_alarm.h"
#include "runtime/vulkan/timestamps.h"
#include "runtime/vulkan/transfers.h"

namespace raddle::runtime::vulkan {

/// All that one back end has on a GPU.
class Context {
 public:
  Context(const Gpu& gpu, bool always_stage) : gpu(gpu), transfers(gpu, queue, always_stage) {}
  ~Context() { queue.drain(); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// As `Backend::allocate`.
  std::unique_ptr<Buffer> allocate(std::size_t bytes, std::size_t margin);
  /// Sets the slot to scratch memory, which stays there for as long as the result is held. Launches share it, and
  /// their barriers keep them apart.
  [[nodiscard]] std::unique_lock<std::mutex> lend_frame(std::size_t bytes, Bits& slot);

  const Gpu& gpu;
  Heap heap{gpu};
  Queue queue{gpu, heap};
  Transfers transfers;
  QueryPools queries{gpu};
  LoopAlarm loop_alarm{gpu};

 private:
  /// Hands them to the driver, once the GPU is done with them.
  void release(Heap::Blocks blocks);

  std::mutex frame_mutex_;
  std::unique_ptr<Buffer> frame_;
};

}  // namespace raddle::runtime::vulkan
