#include "runtime/vulkan/block.h"

#include <fmt/core.h>

#include <array>
#include <vector>

#include "raddle/core/error.h"

namespace raddle::runtime::vulkan {
namespace {

constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = visible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// The properties that serve, best first. Vulkan promises a type with the last.
std::array<VkMemoryPropertyFlags, 2> preferences(const Adapter& adapter, Block::Use use) {
  if (use == Block::Use::staging) return {cached, visible};
  if (use == Block::Use::arguments) return {local | visible, visible};
  return {adapter.kind == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? local : local | cached, local};
}

/// For each preference, the first of the allowed types that meets it: drivers list the plainest and fastest first.
std::vector<std::uint32_t> memory_types(const Adapter& adapter, Block::Use use, const VkMemoryRequirements& needs) {
  std::vector<std::uint32_t> types;
  for (const VkMemoryPropertyFlags wanted : preferences(adapter, use)) {
    for (std::uint32_t type = 0; type < adapter.memory.memoryTypeCount; ++type) {
      const auto [flags, heap] = adapter.memory.memoryTypes[type];
      if ((needs.memoryTypeBits >> type & 1) == 0 || (flags & wanted) != wanted) continue;
      if (needs.size <= adapter.memory.memoryHeaps[heap].size) types.push_back(type);
      break;
    }
  }
  return types;
}

bool is_shortage(VkResult result) {
  return result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY;
}

}  // namespace

std::unique_ptr<Block> Block::try_make(const Gpu& gpu, Use use, std::size_t bytes) {
  if (bytes > gpu.adapter.max_buffer_bytes) return nullptr;
  const VkBufferCreateInfo shape{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = bytes,
                                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  VkBuffer buffer = nullptr;
  const VkResult made = gpu.vkCreateBuffer(gpu.device, &shape, nullptr, &buffer);
  if (is_shortage(made)) return nullptr;
  auto block = std::make_unique<Block>();
  block->size = bytes;
  block->buffer_ = {buffer, {gpu.device, gpu.vkDestroyBuffer}};
  gpu.check(made, "make a buffer");

  VkMemoryRequirements needs{};
  gpu.vkGetBufferMemoryRequirements(gpu.device, buffer, &needs);
  for (const std::uint32_t type : memory_types(gpu.adapter, use, needs)) {
    const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                              .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressed, needs.size, type};
    VkDeviceMemory memory = nullptr;
    const VkResult allocated = gpu.vkAllocateMemory(gpu.device, &request, nullptr, &memory);
    if (is_shortage(allocated)) continue;
    block->memory_ = {memory, {gpu.device, gpu.vkFreeMemory}};
    gpu.check(allocated, "allocate memory");
    gpu.check(gpu.vkBindBufferMemory(gpu.device, buffer, memory, 0), "allocate memory");

    const VkBufferDeviceAddressInfo query{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
    block->address = gpu.vkGetBufferDeviceAddress(gpu.device, &query);
    if (use != Use::device || (gpu.adapter.memory.memoryTypes[type].propertyFlags & cached) == cached) {
      void* mapped = nullptr;
      gpu.check(gpu.vkMapMemory(gpu.device, memory, 0, VK_WHOLE_SIZE, 0, &mapped), "map memory");
      block->mapped = static_cast<std::byte*>(mapped);
    }
    return block;
  }
  return nullptr;
}

std::unique_ptr<Block> Block::make(const Gpu& gpu, Use use, std::size_t bytes) {
  std::unique_ptr<Block> block = try_make(gpu, use, bytes);
  if (!block) fail_for_room(bytes);
  return block;
}

void Block::fail_for_room(std::size_t bytes) {
  throw Error(ErrorKind::device, fmt::format("out of memory: the GPU cannot allocate {} bytes", bytes));
}

}  // namespace raddle::runtime::vulkan
