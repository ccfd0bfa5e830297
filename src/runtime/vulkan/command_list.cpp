#include "runtime/vulkan/command_list.h"

#include <algorithm>
#include <array>

#include "runtime/vulkan/arguments.h"

namespace raddle::runtime::vulkan {
namespace {

constexpr Work launches{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT, VK_ACCESS_SHADER_WRITE_BIT};
constexpr Work all_work{launches.stages | VK_PIPELINE_STAGE_TRANSFER_BIT, launches.reads | VK_ACCESS_TRANSFER_READ_BIT,
                        launches.writes | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Work host{VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, VK_ACCESS_HOST_WRITE_BIT};

/// Of one fill or copy. Some drivers count their bytes in 32 bits.
constexpr std::size_t longest_transfer = std::size_t{1} << 30;
constexpr std::array<Range, 1> everything{Range::everything()};

std::array<Range, 1> range(Place start, std::size_t bytes) { return {Range{start.address(), start.address() + bytes}}; }

struct PushConstants {
  Grid grid;
  std::array<Bits, max_pushed_bytes / sizeof(Bits)> parameters;
};

}  // namespace

CommandList::CommandList(const Gpu& gpu, const Heap& heap, Kind kind) : gpu_(gpu), heap_(heap), kind_(kind) {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = gpu.adapter.queue_family};
  pool_ = gpu.make<VkCommandPool>(gpu.vkCreateCommandPool, gpu.vkDestroyCommandPool, pool, "make a command buffer");
  const VkCommandBufferAllocateInfo buffer{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool_.get(),
      .level = kind == Kind::batch ? VK_COMMAND_BUFFER_LEVEL_PRIMARY : VK_COMMAND_BUFFER_LEVEL_SECONDARY,
      .commandBufferCount = 1};
  gpu.check(gpu.vkAllocateCommandBuffers(gpu.device, &buffer, &handle_), "make a command buffer");
}

void CommandList::begin() {
  gpu_.check(gpu_.vkResetCommandPool(gpu_.device, pool_.get(), 0), "reuse a command buffer");
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = kind_ == Kind::batch ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                                                                    : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                      .pInheritanceInfo = &nothing};
  gpu_.check(gpu_.vkBeginCommandBuffer(handle_, &info), "begin a command buffer");
  hazards_.clear();
  // A recording has the barrier that `run` puts before it.
  if (kind_ == Kind::batch) hazards_.note_write(Range::everything());
  has_transfers_ = kind_ == Kind::batch;
  has_launch_barriers_ = false;
  bound_ = nullptr;
  size_ = barrier_count_ = argument_bytes_ = 0;
  if (arguments_.size() > 1) arguments_.erase(arguments_.begin(), arguments_.end() - 1);
}

VkResult CommandList::end() {
  if (kind_ == Kind::batch) barrier(all_work, host);
  return gpu_.vkEndCommandBuffer(handle_);
}

void CommandList::barrier(Work earlier, Work later) {
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, earlier.writes, later.reads | later.writes};
  gpu_.vkCmdPipelineBarrier(handle_, earlier.stages, later.stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
  hazards_.clear();
  ++barrier_count_;
}

void CommandList::order(std::span<const Range> reads, std::span<const Range> writes, bool is_launch) {
  const bool conflicts = std::ranges::any_of(writes, [&](Range written) { return hazards_.forbid_writing(written); }) ||
                         std::ranges::any_of(reads, [&](Range read) { return hazards_.forbid_reading(read); });
  if (conflicts && is_launch && !has_transfers_) {
    barrier(launches, launches);
    has_launch_barriers_ = true;
  } else if (conflicts || (!is_launch && has_launch_barriers_)) {
    barrier(all_work, all_work);
    has_transfers_ = has_launch_barriers_ = false;
  }
  has_transfers_ = has_transfers_ || !is_launch;
  for (const Range read : reads) hazards_.note_read(read);
  for (const Range written : writes) hazards_.note_write(written);
  ++size_;
}

void CommandList::launch(const std::vector<LoadedTask>& tasks, std::span<const Bits> slots) {
  for_each_group(tasks, [&](std::span<const LoadedTask> group) { launch_group(group, slots); });
}

void CommandList::launch_group(std::span<const LoadedTask> group, std::span<const Bits> slots) {
  reads_.clear();
  writes_.clear();
  for (const LoadedTask& task : group) {
    for (const std::uint32_t slot : task.read_slots) reads_.push_back(heap_.allocation_at(slots[slot]));
    for (const std::uint32_t slot : task.written_slots) writes_.push_back(heap_.allocation_at(slots[slot]));
  }
  order(reads_, writes_, true);
  for (const LoadedTask& task : group) dispatch(task, slots);
}

void CommandList::dispatch(const LoadedTask& task, std::span<const Bits> slots) {
  PushConstants pushed;
  std::size_t count = task.parameter_slots.size();
  Bits* parameters = pushed.parameters.data();
  if (!pushes_parameters(count, gpu_.adapter.capabilities)) {
    const Place space = argument_space(count * sizeof(Bits));
    parameters = reinterpret_cast<Bits*>(space.mapped());
    pushed.parameters[0] = space.address();
    count = 1;
  }
  for (const std::uint32_t slot : task.parameter_slots) *parameters++ = slots[slot];

  if (bound_ != task.pipeline.get()) {
    bound_ = task.pipeline.get();
    gpu_.vkCmdBindPipeline(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, bound_);
  }
  const std::int64_t blocks = task.shape.block_count(slots, task.resident_blocks);
  const std::int64_t most = gpu_.adapter.max_dispatch_blocks;
  for (std::int64_t first = 0; first < blocks; first += most) {
    pushed.grid = {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(blocks)};
    gpu_.vkCmdPushConstants(handle_, gpu_.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Grid) + (count * sizeof(Bits)),
                            &pushed);
    gpu_.vkCmdDispatch(handle_, std::min(blocks - first, most), 1, 1);
  }
}

Place CommandList::argument_space(std::size_t bytes) {
  constexpr std::size_t first_size = std::size_t{64} << 10;
  bytes = round_up(bytes, 64);
  const std::size_t capacity = arguments_.empty() ? 0 : arguments_.back()->size;
  if (argument_bytes_ + bytes > capacity) {
    arguments_.push_back(Block::make(gpu_, Block::Use::arguments, std::max({first_size, 2 * capacity, bytes})));
    argument_bytes_ = 0;
  }
  argument_bytes_ += bytes;
  return {arguments_.back().get(), argument_bytes_ - bytes};
}

void CommandList::fill(Place to, std::uint32_t word, std::size_t words) {
  const std::size_t bytes = words * sizeof word;
  order({}, range(to, bytes));
  for (std::size_t done = 0; done < bytes; done += longest_transfer) {
    gpu_.vkCmdFillBuffer(handle_, to.block->buffer(), to.offset + done, std::min(bytes - done, longest_transfer), word);
  }
}

void CommandList::copy(Place to, Place from, std::size_t bytes) {
  order(range(from, bytes), range(to, bytes));
  for (std::size_t done = 0; done < bytes; done += longest_transfer) {
    const VkBufferCopy piece{from.offset + done, to.offset + done, std::min(bytes - done, longest_transfer)};
    gpu_.vkCmdCopyBuffer(handle_, from.block->buffer(), to.block->buffer(), 1, &piece);
  }
}

void CommandList::write(Place to, const void* from, std::size_t bytes) {
  order({}, range(to, bytes));
  gpu_.vkCmdUpdateBuffer(handle_, to.block->buffer(), to.offset, bytes, from);
}

void CommandList::stamp(VkQueryPool pool, std::uint32_t query) {
  gpu_.vkCmdResetQueryPool(handle_, pool, query, 1);
  gpu_.vkCmdWriteTimestamp(handle_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, query);
  hazards_.note_write(Range::everything());
  ++size_;
}

void CommandList::run(const CommandList& recording) {
  order({}, everything);
  gpu_.vkCmdExecuteCommands(handle_, 1, &recording.handle_);
  bound_ = nullptr;
  size_ += recording.size_;
}

}  // namespace raddle::runtime::vulkan
