#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/backend.h"
#include "runtime/vulkan/gpu.h"

namespace raddle::runtime::vulkan {

/// One of the driver's allocations, and a buffer that covers it.
class Block {
 public:
  enum class Use : std::uint8_t {
    device,     ///< Arrays.
    staging,    ///< The host writes and reads it, and the GPU copies it.
    arguments,  ///< The host writes it, and kernels read it.
  };

  /// Null if there is no room.
  static std::unique_ptr<Block> try_make(const Gpu& gpu, Use use, std::size_t bytes);
  static std::unique_ptr<Block> make(const Gpu& gpu, Use use, std::size_t bytes);
  [[noreturn]] static void fail_for_room(std::size_t bytes);

  [[nodiscard]] VkBuffer buffer() const { return buffer_.get(); }

  std::size_t size = 0;
  Address address = 0;
  /// Null for arrays, unless the host reads them as fast as its own memory.
  std::byte* mapped = nullptr;

 private:
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
};

/// A byte of a block.
struct Place {
  const Block* block = nullptr;
  std::size_t offset = 0;

  [[nodiscard]] Address address() const { return block->address + offset; }
  [[nodiscard]] std::byte* mapped() const { return block->mapped + offset; }
  Place operator+(std::size_t bytes) const { return {block, offset + bytes}; }
};

}  // namespace raddle::runtime::vulkan
