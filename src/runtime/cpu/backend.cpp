#include "runtime/cpu/backend.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "core/cache_line.h"
#include "raddle/core/error.h"
#include "runtime/cpu/host.h"
#include "runtime/cpu/stack.h"
#include "runtime/cpu/task_group.h"
#include "runtime/cpu/thread_pool.h"

namespace raddle::runtime::cpu {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t smallest_mapping = std::size_t{64} << 10;
constexpr std::size_t least_margin = 256;
/// The frame holds copies of fields, which are entitled to the same slack past their edges.
constexpr std::size_t frame_margin = std::size_t{256} << 10;
constexpr std::size_t greatest_margin = std::size_t{64} << 20;

Error out_of_memory(std::size_t bytes) {
  return {ErrorKind::device, fmt::format("out of memory: the host cannot allocate {} bytes", bytes)};
}

std::unique_ptr<Buffer> allocate_on_heap(std::size_t bytes, std::size_t margin) {
  void* block = std::calloc(bytes + (2 * margin) + cache_line_bytes, 1);
  if (block == nullptr) throw out_of_memory(bytes);
  const Address start = round_up(address_of(block) + margin, cache_line_bytes);
  return std::make_unique<Buffer>(start, bytes, [block] { std::free(block); });
}

std::unique_ptr<Buffer> allocate_mapping(std::size_t bytes, std::size_t margin, std::size_t stagger) {
  const std::size_t alignment = bytes >= huge_page / 2 ? huge_page : cache_line_bytes;
  const std::size_t body = round_up(stagger + bytes, alignment);
  const std::size_t length = body + (2 * margin) + alignment;
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw out_of_memory(bytes);
  const Address start = round_up(address_of(block) + margin, alignment);
  if (alignment == huge_page) madvise(host_pointer(start), body, MADV_HUGEPAGE);
  return std::make_unique<Buffer>(start + stagger, bytes, [block, length] { munmap(block, length); });
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int workers) : workers_(workers), pool_(workers) {}
  ~CpuBackend() override { delete spare_frame_.load(); }

  [[nodiscard]] std::string name() const override { return processor_name(); }
  [[nodiscard]] Capabilities capabilities() const override {
    // A block's shared memory is on its worker's stack.
    Capabilities all{.shared_bytes = 256 << 10, .processors = workers_};
    all.remove(Feature::cooperative_matrices);
    all.remove(Feature::asynchronous_copies);
    return all;
  }
  [[nodiscard]] bool shares_host_memory() const override { return true; }

  std::unique_ptr<Buffer> reserve(std::size_t bytes, std::size_t margin) override {
    margin = std::clamp(margin, least_margin, greatest_margin);
    if (bytes < smallest_mapping) return allocate_on_heap(bytes, margin);
    // Mappings all start on a page, so equal subscripts of different arrays would compete for one cache set.
    constexpr std::size_t step = std::size_t{81} * cache_line_bytes;
    return allocate_mapping(bytes, margin, mappings_++ % 32 * step);
  }

  void upload(Address to, const void* from, std::size_t bytes) override { std::memcpy(host_pointer(to), from, bytes); }
  void download(void* to, Address from, std::size_t bytes) override { std::memcpy(to, host_pointer(from), bytes); }
  void copy(Address to, Address from, std::size_t bytes) override { upload(to, host_pointer(from), bytes); }

  void fill(Address to, std::uint32_t word, std::size_t words) override {
    constexpr std::uint32_t every_byte = 0x01010101;
    if (word == (word & 0xff) * every_byte) {
      std::memset(host_pointer(to), static_cast<int>(word & 0xff), words * sizeof word);
    } else {
      std::fill_n(reinterpret_cast<std::uint32_t*>(host_pointer(to)), words, word);
    }
  }

  std::unique_ptr<Executable> load(CompiledKernel kernel) override;
  void synchronise() override {}

  /// Adds each task's time to `times`, if that is given.
  void launch(const CompiledKernel& kernel, std::span<Bits> slots, std::vector<double>* times) {
    const auto frame_bytes = static_cast<std::size_t>(kernel.frame_bytes);
    alignas(cache_line_bytes) std::array<std::byte, 1024> small_frame;
    std::unique_ptr<Buffer> frame;
    if (frame_bytes > small_frame.size()) {
      frame.reset(spare_frame_.exchange(nullptr));
      if (!frame || frame->size() < frame_bytes) frame = allocate(frame_bytes, frame_margin);
    }
    slots[kernel.frame_slot] = frame ? frame->address() : address_of(small_frame.data());
    const auto run = [&](const CompiledTask& task) {
      pool_.run(task.function, slots.data(), task.shape.parallel ? task.shape.max_threads : 1);
    };
    if (times != nullptr) {
      for (const CompiledTask& task : kernel.tasks) times->push_back(seconds_taken([&] { run(task); }));
    } else {
      for_each_group(kernel.tasks, [&](std::span<const CompiledTask> group) {
        group.size() == 1 ? run(group.front()) : run_group(pool_, group, slots.data());
      });
    }
    if (frame) delete spare_frame_.exchange(frame.release());
  }

 private:
  int workers_;
  ThreadPool pool_;
  std::atomic<unsigned> mappings_ = 0;
  /// Owned. A launch takes it and puts it back, so concurrent launches never share one.
  std::atomic<Buffer*> spare_frame_ = nullptr;
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(CpuBackend& backend, CompiledKernel kernel) : backend_(backend), kernel_(std::move(kernel)) {}
  void launch(std::span<Bits> slots) const override { run(slots, nullptr); }
  [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override {
    std::vector<double> times;
    run(slots, &times);
    return times;
  }

 private:
  void run(std::span<Bits> slots, std::vector<double>* times) const {
    // Any thread has this much, and the compiler's figures leave out spills.
    constexpr std::size_t little = 8192;
    const auto needed = static_cast<std::size_t>(kernel_.stack_bytes + kernel_.local_bytes);
    const auto launch = [&] { backend_.launch(kernel_, slots, times); };
    needed <= little ? launch() : with_stack(needed + (8 * little), launch);
  }

  CpuBackend& backend_;
  CompiledKernel kernel_;
};

std::unique_ptr<Executable> CpuBackend::load(CompiledKernel kernel) {
  // Half of what a thread usually has.
  constexpr std::int64_t max_stack_bytes = std::int64_t{4} << 20;
  if (kernel.stack_bytes > max_stack_bytes) {
    throw Error(ErrorKind::device, "recursion this deep may need more than 4 MiB of stack; lower max_call_depth");
  }
  return std::make_unique<CpuExecutable>(*this, std::move(kernel));
}

}  // namespace

std::unique_ptr<Backend> make_backend(int workers) { return std::make_unique<CpuBackend>(workers); }

}  // namespace raddle::runtime::cpu
