#include "runtime/cuda/backend.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "raddle/core/error.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/graph.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/stream.h"

namespace raddle::runtime::cuda {
namespace {

constexpr std::size_t alignment = 256;
/// Allowed for a task's own spills and local arrays, below its calls.
constexpr std::size_t entry_stack_bytes = 2048;
constexpr std::size_t greatest_margin = std::size_t{4} << 20;

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override {
    std::array<char, 256> text{};
    gpu_.api.check(gpu_.api.device_name(text.data(), text.size(), gpu_.device), "describe the GPU");
    return text.data();
  }

  [[nodiscard]] Capabilities capabilities() const override {
    Capabilities all = capabilities_of(compute_capability());
    all.shared_bytes = std::max(all.shared_bytes, gpu_.attribute(Attribute::most_shared_bytes));
    all.processors = gpu_.attribute(Attribute::multiprocessors);
    return all;
  }

  [[nodiscard]] bool shares_host_memory() const override { return false; }

  std::unique_ptr<Buffer> reserve(std::size_t bytes, std::size_t margin) override {
    margin = round_up(std::clamp(margin, alignment, greatest_margin), alignment);
    const std::size_t length = round_up(bytes, alignment) + (2 * margin);
    Pointer block = 0;
    const Status status = gpu_.enter().allocate(&block, length);
    if (status == out_of_memory) {
      throw Error(ErrorKind::device, fmt::format("out of memory: the GPU cannot allocate {} bytes", bytes));
    }
    gpu_.api.check(status, "allocate memory");
    auto buffer = std::make_unique<Buffer>(block + margin, bytes, [block] {
      const Api& api = Gpu::get().enter();
      api.synchronise_context();  // Another library may have been lent it, and be using it on any stream.
      api.free(block);
    });
    fill(block, 0, length / sizeof(std::uint32_t));
    return buffer;
  }

  void upload(Address to, const void* from, std::size_t bytes) override {
    gpu_.api.check(gpu_.enter().copy_to_device(to, from, bytes), "copy to the GPU");
  }
  void download(void* to, Address from, std::size_t bytes) override {
    gpu_.api.check(gpu_.enter().copy_to_host(to, from, bytes), "copy from the GPU");
  }
  void fill(Address to, std::uint32_t word, std::size_t words) override { default_stream_.fill({to, word, words}); }
  void copy(Address to, Address from, std::size_t bytes) override {
    gpu_.api.check(gpu_.enter().copy_on_device(to, from, bytes, Queue::stream), "copy on the GPU");
  }
  void synchronise() override {
    // A child has no work to wait for, and must be able to move on to another device.
    if (const Status status = Queue::get().finish(); status != inherited) gpu_.api.check(status, "finish a kernel");
  }

  void wait_for(void* stream) override { Queue::get().wait_for(static_cast<cuda::Stream>(stream)); }
  void make_wait(void* stream) override { Queue::get().make_wait(static_cast<cuda::Stream>(stream)); }
  void keep_while_busy(const std::shared_ptr<const void>& owner) override { Queue::get().keep_while_busy(owner); }
  void release_finished() override { Queue::get().release_finished(); }

  std::unique_ptr<Executable> load(CompiledKernel kernel) override;

  std::unique_ptr<runtime::Stream> make_stream() override { return CudaStream::make(*this); }
  std::unique_ptr<Graph> make_graph(std::span<const Command> commands) override { return build_graph(*this, commands); }
  std::unique_ptr<runtime::Event> mark(runtime::Stream* stream) override {
    auto event = std::make_unique<CudaEvent>();
    event->record(CudaStream::handle_of(stream));
    return event;
  }

 private:
  const Gpu& gpu_ = Gpu::get();
  CudaStream default_stream_{*this};
};

std::unique_ptr<Executable> CudaBackend::load(CompiledKernel kernel) {
  if (kernel.stack_bytes > 0) {
    const std::size_t needed = entry_stack_bytes + kernel.stack_bytes;
    std::size_t current = 0;
    gpu_.api.check(gpu_.enter().get_limit(&current, Limit::stack_size), "read the size of a thread's stack");
    if (needed > current && gpu_.api.set_limit(Limit::stack_size, needed) != success) {
      throw Error(ErrorKind::device,
                  fmt::format("the GPU cannot give each thread {} bytes of stack; lower max_call_depth", needed));
    }
  }
  return std::make_unique<CudaExecutable>(default_stream_, kernel);
}

}  // namespace

bool is_available() { return Api::get().problem.empty(); }

int compute_capability() {
  const Gpu& gpu = Gpu::get();
  return (10 * gpu.attribute(Attribute::capability_major)) + gpu.attribute(Attribute::capability_minor);
}

Capabilities capabilities_of(int compute_capability) {
  constexpr int volta = 70;
  constexpr int ampere = 80;
  Capabilities all;
  if (compute_capability < volta) all.remove(Feature::forward_progress);
  if (compute_capability < ampere) {
    all.remove(Feature::cooperative_matrices);
    all.remove(Feature::asynchronous_copies);
    return all;
  }
  for (const Scalar input : {Scalar::f16, Scalar::bf16, Scalar::f32, Scalar::i8}) {
    all.matrix_units.push_back({input, 16, 16, 32 / byte_size(input)});
  }
  return all;
}

std::unique_ptr<Backend> make_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace raddle::runtime::cuda
