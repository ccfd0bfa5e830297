#include "runtime/vulkan/context.h"

#include <fmt/core.h>

#include <algorithm>

#include "raddle/core/error.h"

namespace raddle::runtime::vulkan {

std::unique_ptr<Buffer> Context::allocate(std::size_t bytes, std::size_t margin) {
  constexpr std::size_t greatest_margin = std::size_t{4} << 20;
  constexpr std::size_t beyond_any_gpu = std::size_t{1} << 48;
  refuse_if_inherited();
  if (bytes >= beyond_any_gpu) Block::fail_for_room(bytes);
  margin = round_up(std::clamp(margin, Heap::granule, greatest_margin), Heap::granule);
  const std::size_t length = round_up(bytes, Heap::granule) + (2 * margin);
  if (const std::uint64_t most = gpu.adapter.max_buffer_bytes; length > most) {
    throw Error(
        ErrorKind::device,
        fmt::format(
            "out of memory: this Vulkan driver allocates at most {} bytes at once, and an array needs {}; split it up",
            most, length));
  }
  Place place = heap.allocate(length);
  if (place.block == nullptr) {
    release(heap.give_up_empty_blocks());
    place = heap.allocate(length);
  }
  if (place.block == nullptr) Block::fail_for_room(bytes);
  auto buffer = std::make_unique<Buffer>(place.address() + margin, bytes, [this, start = place.address()] {
    if (!is_inherited()) release(heap.free(start));
  });
  queue.add([&](CommandList& commands) { commands.fill(place, 0, length / sizeof(std::uint32_t)); });
  return buffer;
}

void Context::release(Heap::Blocks blocks) {
  if (blocks.empty()) return;
  queue.drain();
  blocks.clear();
}

std::unique_lock<std::mutex> Context::lend_frame(std::size_t bytes, Bits& slot) {
  if (bytes == 0) return {};
  refuse_if_inherited();
  std::unique_lock lock(frame_mutex_);
  if (!frame_ || frame_->size() < bytes) frame_ = allocate(round_up(bytes, 4096), 0);
  slot = frame_->address();
  return lock;
}

}  // namespace raddle::runtime::vulkan
