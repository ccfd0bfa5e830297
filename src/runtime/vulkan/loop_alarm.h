#pragma once

#include <atomic>
#include <memory>
#include <new>

#include "raddle/core/error.h"
#include "runtime/vulkan/arguments.h"
#include "runtime/vulkan/block.h"

namespace raddle::runtime::vulkan {

/// The host's side of `LoopProbe`. It does nothing on a device with unbounded loops.
class LoopAlarm {
 public:
  explicit LoopAlarm(const Gpu& gpu) {
    if (gpu.adapter.capabilities.has(Feature::unbounded_loops)) return;
    block_ = Block::make(gpu, Block::Use::staging, sizeof(LoopProbe));
    probe_ = new (block_->mapped) LoopProbe;
  }

  [[nodiscard]] Address address() const { return block_ ? block_->address : 0; }

  /// Throws if a kernel has rung it since the last call.
  void check() const {
    if (probe_ == nullptr || std::atomic_ref(probe_->was_cut_short).exchange(0) == 0) return;
    throw Error(ErrorKind::device,
                "this Vulkan driver cut a kernel's loops short after 65,535 turns, so its results are wrong; "
                "use Mesa 26 or later");
  }

 private:
  std::unique_ptr<Block> block_;
  LoopProbe* probe_ = nullptr;
};

}  // namespace raddle::runtime::vulkan
