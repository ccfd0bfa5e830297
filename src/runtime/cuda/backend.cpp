#include "runtime/cuda/backend.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>
#include <vector>

#include "raddle/core/error.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/loaded_task.h"
#include "runtime/cuda/queue.h"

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
    gpu.api.check(gpu.api.device_name(text.data(), text.size(), gpu.device), "describe the GPU");
    return text.data();
  }

  [[nodiscard]] bool shares_host_memory() const override { return false; }

  std::unique_ptr<Buffer> reserve(std::size_t bytes, std::size_t margin) override {
    margin = round_up(std::clamp(margin, alignment, greatest_margin), alignment);
    const std::size_t length = round_up(bytes, alignment) + (2 * margin);
    Pointer block = 0;
    const Status status = gpu.enter().allocate(&block, length);
    if (status == out_of_memory) {
      throw Error(ErrorKind::device, fmt::format("out of memory: the GPU cannot allocate {} bytes", bytes));
    }
    gpu.api.check(status, "allocate memory");
    auto buffer = std::make_unique<Buffer>(block + margin, bytes, [block] {
      const Api& api = Gpu::get().enter();
      api.synchronise_context();  // Another library may have been lent it, and be using it on any stream.
      api.free(block);
    });
    fill(block, 0, length / sizeof(std::uint32_t));
    return buffer;
  }

  void upload(Address to, const void* from, std::size_t bytes) override {
    gpu.api.check(gpu.enter().copy_to_device(to, from, bytes), "copy to the GPU");
  }
  void download(void* to, Address from, std::size_t bytes) override {
    gpu.api.check(gpu.enter().copy_to_host(to, from, bytes), "copy from the GPU");
  }
  void fill(Address to, std::uint32_t word, std::size_t words) override {
    gpu.api.check(gpu.enter().fill_words(to, word, words, Queue::stream), "fill memory");
  }
  void synchronise() override { gpu.api.check(gpu.enter().synchronise_stream(Queue::stream), "finish a kernel"); }

  void wait_for(void* stream) override { Queue::get().wait_for(static_cast<Stream>(stream)); }
  void make_wait(void* stream) override { Queue::get().make_wait(static_cast<Stream>(stream)); }
  void keep_while_busy(const std::shared_ptr<const void>& owner) override { Queue::get().keep_while_busy(owner); }
  void release_finished() override { Queue::get().release_finished(); }

  std::unique_ptr<Executable> load(CompiledKernel kernel) override;

  /// All launches share one frame, so `frame_mutex` must be held until the last task that uses it is queued.
  Address frame(std::size_t bytes) {
    if (!frame_ || frame_->size() < bytes) frame_ = allocate(round_up(bytes, 4096), 0);
    return frame_->address();
  }

  const Gpu& gpu = Gpu::get();
  std::mutex frame_mutex;

 private:
  std::unique_ptr<Buffer> frame_;
};

/// The moment at which the GPU reaches a point in its work.
class Timestamp {
 public:
  Timestamp() { api_.check(api_.create_event(&event_, 0), "make an event"); }
  ~Timestamp() { api_.destroy_event(event_); }
  Timestamp(const Timestamp&) = delete;
  Timestamp& operator=(const Timestamp&) = delete;

  void record() const { api_.check(api_.record_event(event_, Queue::stream), "record an event"); }

  [[nodiscard]] double seconds_since(const Timestamp& earlier) const {
    float milliseconds = 0;
    api_.check(api_.synchronise_event(event_), "finish a kernel");
    api_.check(api_.elapsed_time(&milliseconds, earlier.event_, event_), "time a kernel");
    return milliseconds / 1e3;
  }

 private:
  const Api& api_ = Gpu::get().enter();
  Event event_ = nullptr;
};

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(CudaBackend& backend, CompiledKernel kernel)
      : backend_(backend),
        frame_bytes_(kernel.frame_bytes),
        frame_slot_(kernel.frame_slot),
        tasks_(LoadedTask::load(backend.gpu, std::move(kernel.tasks))) {}

  void launch(std::span<Bits> slots) const override {
    queue_tasks(slots, [] {});
  }

  [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override {
    std::deque<Timestamp> marks(tasks_.size() + 1);
    auto next = marks.begin();
    queue_tasks(slots, [&] { (next++)->record(); });
    std::vector<double> times(tasks_.size());
    for (std::size_t task = 0; task < times.size(); ++task) times[task] = marks[task + 1].seconds_since(marks[task]);
    return times;
  }

 private:
  /// Calls `between` before each task, and after the last.
  template <class Between>
  void queue_tasks(std::span<Bits> slots, const Between& between) const {
    std::unique_lock lock(backend_.frame_mutex, std::defer_lock);
    if (frame_bytes_ > 0) {
      lock.lock();
      slots[frame_slot_] = backend_.frame(frame_bytes_);
    }
    const Api& api = backend_.gpu.enter();
    between();
    for (const LoadedTask& task : tasks_) {
      task.launch(api, slots, Queue::stream);
      between();
    }
  }

  CudaBackend& backend_;
  std::size_t frame_bytes_;
  std::uint32_t frame_slot_;
  std::vector<LoadedTask> tasks_;
};

std::unique_ptr<Executable> CudaBackend::load(CompiledKernel kernel) {
  if (kernel.stack_bytes > 0) {
    const std::size_t needed = entry_stack_bytes + kernel.stack_bytes;
    std::size_t current = 0;
    gpu.api.check(gpu.enter().get_limit(&current, Limit::stack_size), "read the size of a thread's stack");
    if (needed > current && gpu.api.set_limit(Limit::stack_size, needed) != success) {
      throw Error(ErrorKind::device,
                  fmt::format("the GPU cannot give each thread {} bytes of stack; lower max_call_depth", needed));
    }
  }
  return std::make_unique<CudaExecutable>(*this, std::move(kernel));
}

}  // namespace

bool is_available() { return Api::get().problem.empty(); }

int compute_capability() {
  const Gpu& gpu = Gpu::get();
  return (10 * gpu.attribute(Attribute::capability_major)) + gpu.attribute(Attribute::capability_minor);
}

std::unique_ptr<Backend> make_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace raddle::runtime::cuda
