#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "runtime/vulkan/block.h"
#include "runtime/vulkan/hazards.h"

namespace raddle::runtime::vulkan {

/// The device's memory, cut from large blocks: a driver is slow to allocate, and may allow as few as 4,096 allocations.
/// A freed range can be taken again at once, because `Hazards` orders its new uses after its old ones.
class Heap {
 public:
  /// Of every size, and of every offset in a block.
  static constexpr std::size_t granule = 256;
  /// Blocks that have left the heap. The GPU may still be using them.
  using Blocks = std::vector<std::unique_ptr<Block>>;

  explicit Heap(const Gpu& gpu);

  /// Has no block if there is no room.
  Place allocate(std::size_t bytes);
  /// Gives up the empty blocks that are not worth keeping.
  [[nodiscard]] Blocks free(Address start);
  [[nodiscard]] Blocks give_up_empty_blocks();

  /// Throws unless the bytes lie in one allocation.
  [[nodiscard]] Place locate(Address address, std::size_t bytes) const;
  /// The allocation that holds the address, or else everything.
  [[nodiscard]] Range allocation_at(Address address) const;

 private:
  struct Extent {
    std::size_t size;
    const Block* block;
    bool is_free;
  };
  using Extents = std::map<Address, Extent>;

  [[nodiscard]] Extents::const_iterator find_used(Address address) const;
  void add_free(Address start, std::size_t size, const Block* block);
  void remove_free(Extents::iterator extent);
  Blocks trim(std::size_t spare_bytes);

  const Gpu& gpu_;
  const std::size_t spare_limit_;  ///< Of the bytes in empty blocks.
  mutable std::mutex mutex_;
  Blocks blocks_;                                   ///< Newest first: those are the likeliest to fit what comes next.
  Extents extents_;                                 ///< They tile the blocks, and no two free ones touch.
  std::set<std::pair<std::size_t, Address>> free_;  ///< By size, for the best fit.
};

}  // namespace raddle::runtime::vulkan
