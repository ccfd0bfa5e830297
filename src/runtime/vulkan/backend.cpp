#include "runtime/vulkan/backend.h"

#include <tuple>

#include "raddle/core/error.h"
#include "raddle/core/vulkan_devices.h"
#include "runtime/vulkan/executable.h"

namespace raddle {
namespace runtime::vulkan {
namespace {

/// It has no streams: there is one queue, on which launches that share no memory overlap anyway.
class VulkanBackend final : public Backend {
 public:
  VulkanBackend(const Gpu& gpu, Options options)
      : context_(std::make_unique<Context>(gpu, options.validate)), store_(std::move(options.store)) {}
  ~VulkanBackend() override {
    // Its thread and its locks are the parent's.
    if (is_inherited()) std::ignore = context_.release();
  }
  VulkanBackend(const VulkanBackend&) = delete;
  VulkanBackend& operator=(const VulkanBackend&) = delete;

  [[nodiscard]] std::string name() const override { return context_->gpu.adapter.name; }
  [[nodiscard]] Capabilities capabilities() const override { return context_->gpu.adapter.capabilities; }
  [[nodiscard]] bool shares_host_memory() const override { return false; }

  void upload(Address to, const void* from, std::size_t bytes) override {
    if (bytes > 0) context_->transfers.upload(locate(to, bytes), static_cast<const std::byte*>(from), bytes);
  }
  void download(void* to, Address from, std::size_t bytes) override {
    if (bytes > 0) context_->transfers.download(static_cast<std::byte*>(to), locate(from, bytes), bytes);
    context_->loop_alarm.check();
  }
  void fill(Address to, std::uint32_t word, std::size_t words) override {
    context_->queue.add([&](CommandList& commands) { commands.fill(locate(to, words * sizeof word), word, words); });
  }
  void copy(Address to, Address from, std::size_t bytes) override {
    context_->queue.add([&](CommandList& commands) { commands.copy(locate(to, bytes), locate(from, bytes), bytes); });
  }
  void synchronise() override {
    // Neither has work to wait for, and the program must be able to move on to another device.
    if (is_inherited() || context_->queue.has_raised_failure()) return;
    context_->queue.finish();
    context_->loop_alarm.check();
  }

  std::unique_ptr<Executable> load(CompiledKernel kernel) override {
    return std::make_unique<VulkanExecutable>(*context_, std::move(kernel), store_);
  }
  std::unique_ptr<Graph> make_graph(std::span<const Command> commands) override {
    return build_graph(*context_, commands);
  }
  std::unique_ptr<Event> mark(Stream* /*stream*/) override {
    auto event = std::make_unique<Timestamp>(context_->queries, context_->queue);
    event->serial = context_->queue.add([&](CommandList& commands) { event->write(commands); });
    return event;
  }

 private:
  std::unique_ptr<Buffer> reserve(std::size_t bytes, std::size_t margin) override {
    return context_->allocate(bytes, margin);
  }
  [[nodiscard]] Place locate(Address address, std::size_t bytes) const { return context_->heap.locate(address, bytes); }

  std::unique_ptr<Context> context_;
  PipelineStore store_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Options options) {
  const Instance& instance = Instance::get(options.validate);
  if (!instance.problem.empty()) throw Error(ErrorKind::device, "there is no Vulkan device: " + instance.problem);
  const std::vector<Adapter> adapters = Adapter::list(instance);
  const Gpu& gpu = Gpu::open(choose(adapters, options.gpu));
  return std::make_unique<VulkanBackend>(gpu, std::move(options));
}

}  // namespace runtime::vulkan

std::vector<VulkanDevice> vulkan_devices() {
  using namespace runtime::vulkan;
  std::vector<VulkanDevice> devices;
  for (const Adapter& adapter : Adapter::list(Instance::get(false))) {
    devices.push_back({adapter.name, adapter.is_software(), adapter.problem});
  }
  return devices;
}

}  // namespace raddle
