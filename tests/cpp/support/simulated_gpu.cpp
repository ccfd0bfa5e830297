// Each thread of a block runs as a coroutine, which yields at barriers and subgroup exchanges.
#include "support/simulated_gpu.h"

#include <gtest/gtest.h>
#include <ucontext.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "driver/device_state.h"
#include "ir/rewriter.h"

namespace raddle::test {
namespace {

/// Follow the frame's slot.
enum ExtraSlot : std::uint8_t { block_index_slot = 1, block_count_slot, shared_memory_slot };
constexpr int shared_bytes = 256 << 10;

constexpr int subgroup_size = 32;

/// What a thread asks of the simulator. A positive number is an exchange with the lane `ours ^ number`.
enum Request : std::int8_t {
  wants_barrier = 0,
  wants_mask = -1,
  wants_subgroup_wait = -2,
  // These are answered at once.
  posts = -3,
  wants_post_of_lane = -4,
  wants_posts_of_mask = -5,
};

/// Turns GPU ops into CPU ones. `claim` is the way out to the simulator, with a `Request` for its grain.
class ToCpuOps : public ir::Rewriter {
 public:
  ToCpuOps(const passes::Task& task, std::uint32_t frame_slot)
      : Rewriter(task.function), frame_slot_(frame_slot), block_size_(task.shape.block_size) {
    std::int64_t bytes = 0;
    for (ir::Memory& memory : out.function().memories) {
      if (memory.space != ir::Space::shared) continue;
      memory = {.space = ir::Space::frame,
                .scalar = memory.scalar,
                .layout = memory.layout,
                .slot = frame_slot + shared_memory_slot,
                .byte_offset = bytes};
      bytes += runtime::round_up(memory.layout.span() * byte_size(memory.scalar), 16);
    }
    EXPECT_LE(bytes, shared_bytes);
    // The first thread may take no part, and the others must still run as coroutines.
    const auto exchanges = [](const ir::Op& op) {
      return op.code == Opcode::subgroup_ballot || op.code == Opcode::subgroup_shuffle;
    };
    if (std::ranges::any_of(source.ops, exchanges)) call_out(out.integer(Scalar::i64, 0), wants_barrier);
  }

 private:
  void rewrite(const ir::Op& op) override {
    switch (op.code) {
      case Opcode::thread_index:
        return bind(op.result(), out.pure(Opcode::worker_index, Scalar::i32));
      case Opcode::block_index:
        return bind(op.result(), out.param(Scalar::i32, frame_slot_ + block_index_slot));
      case Opcode::block_count:
        return bind(op.result(), out.param(Scalar::i32, frame_slot_ + block_count_slot));
      case Opcode::global_thread: {
        const ir::Value first =
            out.apply(Opcode::mul, out.param(Scalar::i32, frame_slot_ + block_index_slot), block_size_);
        return bind(op.result(), out.apply(Opcode::add, {first, out.pure(Opcode::worker_index, Scalar::i32)}));
      }
      case Opcode::barrier:
        call_out(out.integer(Scalar::i64, 0), wants_barrier);
        return;
      case Opcode::subgroup_mask:
        return bind(op.result(),
                    out.convert(call_out(out.integer(Scalar::i64, op.first_result), wants_mask), Scalar::u32));
      case Opcode::subgroup_wait:
        call_out(out.convert(map(source.operand(op, 0)), Scalar::i64), wants_subgroup_wait);
        return;
      case Opcode::subgroup_xor:
        return bind(op.result(), received(op, call_out(sent(op), op.immediate)));
      case Opcode::subgroup_shuffle:
      case Opcode::subgroup_ballot: {
        const auto wide = [&](std::uint32_t number) {
          return out.convert(map(source.operand(op, number)), Scalar::i64);
        };
        const ir::Value members = wide(op.operand_count - 1);
        call_out(sent(op), posts);
        call_out(members, wants_subgroup_wait);
        const Request request = op.code == Opcode::subgroup_ballot ? wants_posts_of_mask : wants_post_of_lane;
        bind(op.result(), received(op, call_out(wide(1), request)));
        call_out(members, wants_subgroup_wait);
        return;
      }
      default:
        copy(op);
    }
  }

  static Scalar bits_of(Scalar type) { return is_float(type) ? as_unsigned(type) : type; }
  ir::Value sent(const ir::Op& op) {
    const ir::Value value = map(source.operand(op, 0));
    return out.convert(out.bit_cast(value, bits_of(out.type(value).scalar)), Scalar::i64);
  }
  ir::Value received(const ir::Op& op, ir::Value answer) {
    const Scalar type = source.type(op.result()).scalar;
    return out.bit_cast(out.convert(answer, bits_of(type)), type);
  }

  ir::Value call_out(ir::Value value, std::int64_t request) {
    const std::array<ir::Type, 2> piece{Scalar::i64, Scalar::i64};
    return out.emit(Opcode::claim, piece, std::array{value, out.integer(Scalar::i64, request)}).result();
  }

  std::uint32_t frame_slot_;
  int block_size_;
};

class Compiler final : public codegen::Compiler {
 public:
  explicit Compiler(std::unique_ptr<codegen::Compiler> cpu) : cpu_(std::move(cpu)) {}
  [[nodiscard]] const passes::Target& target() const override { return target_; }
  [[nodiscard]] std::string identity() const override { return "simulated on " + cpu_->identity(); }
  void link(runtime::CompiledKernel& kernel) override { cpu_->link(kernel); }
  runtime::CompiledKernel compile(const passes::Lowered& kernel) override { return cpu_->compile(for_cpu(kernel)); }
  std::vector<std::string> assembly(const passes::Lowered& kernel) override { return cpu_->assembly(for_cpu(kernel)); }

 private:
  static passes::Lowered for_cpu(passes::Lowered kernel) {
    for (passes::Task& task : kernel.tasks) task.function = ToCpuOps(task, kernel.frame_slot).run();
    return kernel;
  }

  std::unique_ptr<codegen::Compiler> cpu_;
  passes::Target target_{.kind = passes::Target::Kind::gpu};
};

/// Runs the threads of a block in turns, each until it yields, and then answers those that it can.
class Block {
 public:
  void run(const runtime::CompiledTask& task, const Bits* slots) {
    task_ = &task;
    slots_ = slots;
    while (std::ssize(all_) < task.shape.block_size) all_.push_back(std::make_unique<Thread>());
    const auto threads = std::span(all_).first(task.shape.block_size);
    const auto resume = [&](Thread& thread) {
      running = &thread;
      swapcontext(&scheduler_, &thread.context);
    };
    // Coroutines are slow, and if the first thread never yields then no other needs to wait for anyone.
    start(*threads[0], 0);
    resume(*threads[0]);
    if (threads[0]->state == State::ended) {
      for (runtime::cpu::Worker thread{alone, 1}; thread.index < task.shape.block_size; ++thread.index) {
        task.function(slots, &thread);
      }
      return;
    }
    for (int index = 1; index < task.shape.block_size; ++index) {
      start(*threads[index], index);
      resume(*threads[index]);
    }
    for (std::vector<Thread*> answered = answer(threads); !answered.empty(); answered = answer(threads)) {
      for (Thread* thread : answered) resume(*thread);
    }
    EXPECT_EQ(std::ranges::count(threads, State::waiting, &Thread::state), 0) << "some threads wait for ever";
  }

 private:
  enum class State : std::uint8_t { waiting, ended };
  static constexpr std::size_t stack_bytes = 256 << 10;

  struct Thread : runtime::cpu::Worker {
    Block* block = nullptr;
    State state = State::ended;
    std::int64_t request = 0;
    std::int64_t sent = 0;
    std::int64_t received = 0;
    std::int64_t posted = 0;
    ucontext_t context{};
    std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
  };

  void start(Thread& thread, int index) {
    static_cast<runtime::cpu::Worker&>(thread) = {call_out, index};
    thread.block = this;
    thread.state = State::waiting;
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = stack_bytes};
    thread.context.uc_link = &scheduler_;
    makecontext(&thread.context, begin_thread, 0);
  }

  static void begin_thread() {
    Thread& thread = *running;
    thread.block->task_->function(thread.block->slots_, &thread);
    thread.state = State::ended;
  }

  static runtime::cpu::Piece alone(runtime::cpu::Worker* worker, std::int64_t /*value*/, std::int64_t /*request*/) {
    return {std::int64_t{1} << (worker->index % subgroup_size)};
  }

  static runtime::cpu::Piece call_out(runtime::cpu::Worker* worker, std::int64_t value, std::int64_t request) {
    auto& thread = static_cast<Thread&>(*worker);
    const auto post_of = [&](std::int64_t lane) {
      return thread.block->all_[(thread.index / subgroup_size * subgroup_size) + lane]->posted;
    };
    if (request == posts) return {thread.posted = value};
    if (request == wants_post_of_lane) return {post_of(value)};
    if (request == wants_posts_of_mask) {
      std::int64_t votes = 0;
      for (int lane = 0; lane < subgroup_size; ++lane) votes |= (post_of(lane) & 1) << lane;
      return {votes & value};
    }
    thread.request = request;
    thread.sent = value;
    swapcontext(&thread.context, &thread.block->scheduler_);
    return {thread.received};
  }

  /// The threads that can go on.
  static std::vector<Thread*> answer(std::span<const std::unique_ptr<Thread>> threads) {
    const bool all_at_barrier = std::ranges::all_of(threads, [](const auto& thread) {
      return thread->state == State::waiting && thread->request == wants_barrier;
    });
    std::vector<Thread*> answered;
    for (const auto& thread : threads) {
      if (thread->state == State::ended) continue;
      const std::int64_t request = thread->request;
      std::int64_t alike = 0;
      for (int lane = 0; lane < subgroup_size && request != wants_barrier; ++lane) {
        const Thread& other = *threads[(thread->index / subgroup_size * subgroup_size) + lane];
        const bool agrees = other.request == request && (request > 0 || other.sent == thread->sent);
        if (other.state == State::waiting && agrees) alike |= std::int64_t{1} << lane;
      }
      thread->received = request > 0 ? threads[thread->index ^ request]->sent : alike;
      const std::int64_t awaited = request > 0 ? (std::int64_t{1} << subgroup_size) - 1 : thread->sent;
      if (request == wants_barrier ? all_at_barrier : request == wants_mask || alike == awaited) {
        answered.push_back(thread.get());
      }
    }
    return answered;
  }

  static inline thread_local Thread* running = nullptr;
  const runtime::CompiledTask* task_ = nullptr;
  const Bits* slots_ = nullptr;
  std::vector<std::unique_ptr<Thread>> all_;
  ucontext_t scheduler_{};
};

class Backend final : public runtime::Backend {
 public:
  explicit Backend(std::unique_ptr<runtime::Backend> cpu) : cpu_(std::move(cpu)) {}

  [[nodiscard]] std::string name() const override { return "simulated GPU"; }
  [[nodiscard]] bool shares_host_memory() const override { return false; }
  std::unique_ptr<runtime::Buffer> reserve(std::size_t bytes, std::size_t margin) override {
    return cpu_->allocate(bytes, margin);
  }
  void upload(runtime::Address to, const void* from, std::size_t bytes) override { cpu_->upload(to, from, bytes); }
  void download(void* to, runtime::Address from, std::size_t bytes) override { cpu_->download(to, from, bytes); }
  void fill(runtime::Address to, std::uint32_t word, std::size_t words) override { cpu_->fill(to, word, words); }
  void copy(runtime::Address to, runtime::Address from, std::size_t bytes) override { cpu_->copy(to, from, bytes); }
  void synchronise() override {}

  std::unique_ptr<runtime::Executable> load(runtime::CompiledKernel kernel) override {
    return std::make_unique<Executable>(*this, std::move(kernel));
  }

 private:
  struct Executable final : runtime::Executable {
    Executable(Backend& backend, runtime::CompiledKernel kernel) : backend(backend), kernel(std::move(kernel)) {}
    void launch(std::span<Bits> slots) const override { backend.launch(kernel, {slots.begin(), slots.end()}); }
    [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override {
      const double seconds = runtime::seconds_taken([&] { launch(slots); });
      return std::vector(kernel.tasks.size(), seconds / static_cast<double>(kernel.tasks.size()));
    }

    Backend& backend;
    runtime::CompiledKernel kernel;
  };

  void launch(const runtime::CompiledKernel& kernel, std::vector<Bits> slots) {
    // So few that even short loops stride over the grid.
    constexpr int resident_blocks = 3;
    constexpr Bits junk = 0x5a5a5a5a5a5a5a5a;
    const std::scoped_lock lock(mutex_);
    std::vector<Bits> frame((kernel.frame_bytes / sizeof(Bits)) + 1, junk);
    std::vector<Bits> shared(shared_bytes / sizeof(Bits));
    slots.resize(kernel.frame_slot + shared_memory_slot + 1);
    slots[kernel.frame_slot] = runtime::address_of(frame.data());
    slots[kernel.frame_slot + shared_memory_slot] = runtime::address_of(shared.data());
    for (const runtime::CompiledTask& task : kernel.tasks) {
      const std::int64_t blocks = task.shape.block_count(slots, resident_blocks);
      slots[kernel.frame_slot + block_count_slot] = blocks;
      for (std::int64_t block = blocks - 1; block >= 0; --block) {
        slots[kernel.frame_slot + block_index_slot] = block;
        std::ranges::fill(shared, junk);
        block_.run(task, slots.data());
      }
    }
  }

  std::unique_ptr<runtime::Backend> cpu_;
  std::mutex mutex_;
  Block block_;
};

}  // namespace

Device simulated_gpu(const DeviceOptions& options) {
  Device device(Arch::cpu, options);
  Device::State& state = device.state();
  state.backend = std::make_unique<Backend>(std::move(state.backend));
  state.compiler = std::make_unique<Compiler>(std::move(state.compiler));
  return device;
}

}  // namespace raddle::test
