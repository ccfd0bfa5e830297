#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/vulkan/heap.h"
#include "runtime/vulkan/pipelines.h"

namespace raddle::runtime::vulkan {

/// One side of a barrier.
struct Work {
  VkPipelineStageFlags stages;
  VkAccessFlags reads;
  VkAccessFlags writes;
};

/// A command buffer whose commands take effect in order, after those of any earlier list. It holds a barrier only
/// where a command depends on one since the last, so independent launches overlap.
class CommandList {
 public:
  enum class Kind : std::uint8_t {
    batch,      ///< Submitted once. The host can then read what it wrote.
    recording,  ///< Run by batches, any number of times.
  };

  CommandList(const Gpu& gpu, const Heap& heap, Kind kind);

  /// Discards what it held, which the GPU must have finished.
  void begin();
  [[nodiscard]] VkResult end();
  [[nodiscard]] VkCommandBuffer handle() const { return handle_; }
  /// How many commands it holds, barriers apart.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t barrier_count() const { return barrier_count_; }

  void launch(const std::vector<LoadedTask>& tasks, std::span<const Bits> slots);
  /// The tasks may run at once.
  void launch_group(std::span<const LoadedTask> group, std::span<const Bits> slots);
  void fill(Place to, std::uint32_t word, std::size_t words);
  void copy(Place to, Place from, std::size_t bytes);
  /// The data travels in the list: up to 64 KiB, in whole words.
  void write(Place to, const void* from, std::size_t bytes);
  /// Notes the time at which all before it has ended, and nothing after it has begun.
  void stamp(VkQueryPool pool, std::uint32_t query);
  void run(const CommandList& recording);

 private:
  /// Precedes each command. Between launches the barrier involves only shaders, which is cheaper on some GPUs.
  void order(std::span<const Range> reads, std::span<const Range> writes, bool is_launch = false);
  void barrier(Work earlier, Work later);
  void dispatch(const LoadedTask& task, std::span<const Bits> slots);
  /// Room for parameters that the push constants cannot hold.
  Place argument_space(std::size_t bytes);

  const Gpu& gpu_;
  const Heap& heap_;
  Kind kind_;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer handle_ = nullptr;
  Hazards hazards_;
  // Since the last barrier of all work.
  bool has_transfers_ = false;
  bool has_launch_barriers_ = false;
  VkPipeline bound_ = nullptr;
  std::size_t size_ = 0;
  std::size_t barrier_count_ = 0;
  std::vector<Range> reads_;  ///< These two keep their capacity, so a launch allocates nothing.
  std::vector<Range> writes_;
  std::vector<std::unique_ptr<Block>> arguments_;  ///< The last is the largest, and is being filled.
  std::size_t argument_bytes_ = 0;
};

}  // namespace raddle::runtime::vulkan
