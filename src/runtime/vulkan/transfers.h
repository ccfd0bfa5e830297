#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>

#include "runtime/vulkan/queue.h"

namespace raddle::runtime::vulkan {

/// Copies between the host and the device. They go through a ring of staging blocks, so that the host fills or empties
/// one while the GPU copies another.
class Transfers {
 public:
  /// Unless `always_stage`, large copies to and from memory that the host can reach are direct.
  Transfers(const Gpu& gpu, Queue& queue, bool always_stage) : gpu_(gpu), queue_(queue), always_stage_(always_stage) {}

  /// Waits for the GPU only if the copy is large.
  void upload(Place to, const std::byte* from, std::size_t bytes);
  void download(std::byte* to, Place from, std::size_t bytes);

 private:
  struct Stage {
    std::unique_ptr<Block> block;
    Serial last_use = 0;
  };

  /// Room in the current stage, or else in the next once it is free.
  Place take(std::size_t bytes);
  /// Copies to or from the current stage.
  Serial copy(Place to, Place from, std::size_t bytes);

  const Gpu& gpu_;
  Queue& queue_;
  bool always_stage_;
  std::mutex mutex_;
  std::array<Stage, 4> stages_;
  std::size_t current_ = 0;
  std::size_t used_ = 0;
};

}  // namespace raddle::runtime::vulkan
