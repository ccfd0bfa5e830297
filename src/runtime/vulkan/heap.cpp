#include "runtime/vulkan/heap.h"

#include <algorithm>
#include <iterator>

#include "raddle/core/error.h"

namespace raddle::runtime::vulkan {
namespace {

constexpr std::size_t block_bytes = std::size_t{32} << 20;

/// Temporary arrays should not go to the driver each time, but memory that the host shares is more precious.
std::size_t spare_limit(const Adapter& adapter) {
  if (adapter.kind != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return block_bytes;
  std::size_t local_bytes = 0;
  for (const auto& [size, flags] : std::span(adapter.memory.memoryHeaps, adapter.memory.memoryHeapCount)) {
    if ((flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) local_bytes = std::max<std::size_t>(local_bytes, size);
  }
  return std::max(local_bytes / 32, block_bytes);
}

}  // namespace

Heap::Heap(const Gpu& gpu) : gpu_(gpu), spare_limit_(spare_limit(gpu.adapter)) {}

Place Heap::allocate(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  auto fit = free_.lower_bound({bytes, 0});
  // A small array would keep a huge block from going back to the driver.
  const std::size_t largest_host = std::max(block_bytes, 4 * bytes);
  if (fit == free_.end() || fit->first > largest_host) {
    std::unique_ptr<Block> block = Block::try_make(gpu_, Block::Use::device, std::max(bytes, block_bytes));
    if (block) {
      add_free(block->address, block->size, block.get());
      fit = free_.find({block->size, block->address});
      blocks_.insert(blocks_.begin(), std::move(block));
    }
    if (fit == free_.end()) return {};
  }
  const auto [size, start] = *fit;
  free_.erase(fit);
  Extent& extent = extents_.at(start);
  extent = {bytes, extent.block, false};
  if (size > bytes) add_free(start + bytes, size - bytes, extent.block);
  return {extent.block, start - extent.block->address};
}

Heap::Blocks Heap::free(Address start) {
  const std::scoped_lock lock(mutex_);
  const auto freed = extents_.find(start);
  const Block* block = freed->second.block;
  std::size_t size = freed->second.size;
  const auto absorb = [&](Extents::iterator neighbour) {
    if (!neighbour->second.is_free || neighbour->second.block != block) return;
    start = std::min(start, neighbour->first);
    size += neighbour->second.size;
    remove_free(neighbour);
  };
  if (freed != extents_.begin()) absorb(std::prev(freed));
  if (std::next(freed) != extents_.end()) absorb(std::next(freed));
  extents_.erase(freed);
  add_free(start, size, block);
  return size == block->size ? trim(spare_limit_) : Blocks{};
}

Heap::Blocks Heap::give_up_empty_blocks() {
  const std::scoped_lock lock(mutex_);
  return trim(0);
}

Heap::Blocks Heap::trim(std::size_t spare_bytes) {
  Blocks surplus;
  for (std::unique_ptr<Block>& block : blocks_) {
    if (!free_.contains({block->size, block->address})) continue;
    if (block->size <= spare_bytes) {
      spare_bytes -= block->size;
    } else {
      remove_free(extents_.find(block->address));
      surplus.push_back(std::move(block));
    }
  }
  std::erase(blocks_, nullptr);
  return surplus;
}

void Heap::add_free(Address start, std::size_t size, const Block* block) {
  extents_.emplace(start, Extent{size, block, true});
  free_.emplace(size, start);
}

void Heap::remove_free(Extents::iterator extent) {
  free_.erase({extent->second.size, extent->first});
  extents_.erase(extent);
}

Heap::Extents::const_iterator Heap::find_used(Address address) const {
  auto extent = extents_.upper_bound(address);
  if (extent == extents_.begin()) return extents_.end();
  --extent;
  return !extent->second.is_free && address - extent->first < extent->second.size ? extent : extents_.end();
}

Place Heap::locate(Address address, std::size_t bytes) const {
  refuse_if_inherited();
  const std::scoped_lock lock(mutex_);
  const auto extent = find_used(address);
  if (extent == extents_.end() || bytes > extent->first + extent->second.size - address) {
    throw Error(ErrorKind::argument, "on Vulkan, only memory that the device itself allocated can be copied or filled");
  }
  return {extent->second.block, address - extent->second.block->address};
}

Range Heap::allocation_at(Address address) const {
  const std::scoped_lock lock(mutex_);
  const auto extent = find_used(address);
  return extent != extents_.end() ? Range{extent->first, extent->first + extent->second.size} : Range::everything();
}

}  // namespace raddle::runtime::vulkan
