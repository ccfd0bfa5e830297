#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/vulkan/context.h"

namespace raddle::runtime::vulkan {

class VulkanExecutable final : public Executable {
 public:
  VulkanExecutable(Context& context, CompiledKernel kernel, const PipelineStore& store);
  ~VulkanExecutable() override { context_.queue.drain(); }
  VulkanExecutable(const VulkanExecutable&) = delete;
  VulkanExecutable& operator=(const VulkanExecutable&) = delete;

  void launch(std::span<Bits> slots) const override;
  [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override;

  const std::size_t frame_bytes;
  const std::uint32_t frame_slot;
  const std::vector<LoadedTask> tasks;

 private:
  Context& context_;
};

/// A command buffer that is recorded once. Null if a command draws random numbers: its key is a push constant, so it
/// must be recorded again each time.
std::unique_ptr<Graph> build_graph(Context& context, std::span<const Command> commands);

}  // namespace raddle::runtime::vulkan
