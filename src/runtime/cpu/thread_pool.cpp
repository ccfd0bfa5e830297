// The caller starts the task alone, and the size of the loop is learnt only at its first claim. If the loop deserves
// help, it is cut into one contiguous share for each worker, so that a worker meets the same data, still in its cache,
// launch after launch. A worker eats its own share from the front, in pieces that shrink, then eats the others' from
// the back. Nothing is reserved for a worker, so the launch ends on time even if some never turn up: the caller shuts
// a gate when the shares are empty, and waits only for those already through it.
#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/cpu/thread.h"
#include "runtime/fork.h"

namespace raddle::runtime::cpu {
namespace {

constexpr std::int64_t grains_worth_a_worker = 2;
/// Long enough to bridge the host code between the launches of a time step.
constexpr auto spin_time = std::chrono::microseconds(300);
/// The most that a task may need: 4 MiB for its local arrays, and as much for its recursion.
constexpr std::size_t worker_stack = std::size_t{8} << 20;

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a / b) + (a % b != 0 ? 1 : 0); }

/// A claim takes this fraction of what is left of a share. With more workers a share can hold more than its due of the
/// work, and the others would wait for one large piece of it.
std::uint32_t piece_divisor(int workers) { return std::max(8, 2 * workers); }

/// Polls for a microsecond or two.
template <class Condition>
bool poll(const Condition& condition) {
  for (int turn = 0; turn < 64; ++turn) {
    if (condition()) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  return false;
}

/// A range of units that is claimed from both ends.
class Share {
 public:
  struct Range {
    std::uint32_t begin;
    std::uint32_t end;
  };

  void reset(Range range) { left_.store(range, std::memory_order_relaxed); }

  Range take(std::uint32_t divisor, bool from_front) {
    Range left = left_.load(std::memory_order_relaxed);
    while (left.begin != left.end) {
      const std::uint32_t size = (left.end - left.begin + divisor - 1) / divisor;
      const std::uint32_t cut = from_front ? left.begin + size : left.end - size;
      const Range front{left.begin, cut};
      const Range back{cut, left.end};
      if (left_.compare_exchange_weak(left, from_front ? back : front, std::memory_order_relaxed)) {
        return from_front ? front : back;
      }
    }
    return left;
  }

 private:
  std::atomic<Range> left_{Range{0, 0}};
};

}  // namespace

class ThreadPool::Crew {
 public:
  /// A worker's progress through one launch.
  struct Hand : Worker {
    Crew* crew = nullptr;
    int shares_emptied = 0;
  };

  explicit Crew(int workers) : seats_(workers) {}

  ~Crew() {
    stopping_ = true;
    for (std::size_t index = 1; index <= threads_.size(); ++index) {
      seats_[index].called = true;
      wake(index);
    }
    threads_.clear();
  }

  /// Divides the loop, and calls for help. One launch has the crew at a time, from here until `close`.
  void open(TaskFunction task, const Bits* slots, int workers, std::int64_t count, std::int64_t grain) {
    turn_.lock();
    workers = hire(workers);
    // Units are whole grains, few enough to count in 32 bits.
    const std::int64_t unit = grain * ceil_div(ceil_div(count, grain), std::int64_t{1} << 30);
    const std::int64_t units = ceil_div(count, unit);
    job_ = {task, slots, workers, count, unit, units};
    for (int index = 0; index < workers; ++index) {
      seats_[index].share.reset({static_cast<std::uint32_t>(units * index / workers),
                                 static_cast<std::uint32_t>(units * (index + 1) / workers)});
    }
    gate_.store(gate_open, std::memory_order_release);
    for (int index = 1; index < workers; ++index) seats_[index].called.store(true, std::memory_order_release);
    wake_children(0);
  }

  void close() {
    gate_.fetch_sub(gate_open, std::memory_order_relaxed);
    while (!poll([&] { return gate_.load(std::memory_order_acquire) == 0; })) std::this_thread::yield();
    turn_.unlock();
  }

  static Piece claim(Worker* worker, std::int64_t /*count*/, std::int64_t /*grain*/) {
    auto& hand = static_cast<Hand&>(*worker);
    const Job& job = hand.crew->job_;
    for (; hand.shares_emptied < job.workers; ++hand.shares_emptied) {
      Share& share = hand.crew->seats_[(hand.index + hand.shares_emptied) % job.workers].share;
      const auto [begin, end] = share.take(piece_divisor(job.workers), hand.shares_emptied == 0);
      if (begin != end) return {begin * job.unit, std::cmp_equal(end, job.units) ? job.count : end * job.unit};
    }
    return {};
  }

  const unsigned generation = fork_generation();

 private:
  struct Job {
    TaskFunction task;
    const Bits* slots;
    int workers;
    std::int64_t count;
    std::int64_t unit;
    std::int64_t units;
  };

  struct alignas(128) Seat {
    Share share;
    std::atomic<bool> called = false;
    std::atomic<bool> asleep = false;
    std::mutex mutex;
    std::condition_variable bell;
  };

  /// The gate's other bits count the workers inside.
  static constexpr std::uint32_t gate_open = 1U << 31;

  /// Returns how many of the workers there are: the system may refuse a thread, and generated code cannot unwind.
  int hire(int workers) {
    try {
      while (std::ssize(threads_) + 1 < workers) {
        threads_.emplace_back(worker_stack, [this, index = static_cast<int>(threads_.size()) + 1] { serve(index); });
      }
      return workers;
    } catch (const std::exception&) {
      return static_cast<int>(threads_.size()) + 1;
    }
  }

  void serve(int index) {
    while (!stopping_) {
      await_call(seats_[index]);
      wake_children(index);
      if (!enter()) continue;
      // The call may have been for an earlier launch, and this one may want fewer workers.
      if (index < job_.workers) {
        Hand hand{{claim, index}, this};
        job_.task(job_.slots, &hand);
      }
      gate_.fetch_sub(1, std::memory_order_release);
    }
  }

  static void await_call(Seat& seat) {
    const auto is_called = [&] { return seat.called.load(); };
    const auto bedtime = std::chrono::steady_clock::now() + spin_time;
    while (!poll(is_called)) {
      if (std::chrono::steady_clock::now() < bedtime) {
        std::this_thread::yield();
        continue;
      }
      std::unique_lock lock(seat.mutex);
      seat.asleep = true;
      seat.bell.wait(lock, is_called);
      seat.asleep = false;
    }
    seat.called = false;
  }

  bool enter() {
    std::uint32_t gate = gate_.load();
    while ((gate & gate_open) != 0) {
      if (gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) return true;
    }
    return false;
  }

  /// Waking a thread takes a system call, so the work of it is spread over a tree.
  void wake_children(std::size_t parent) {
    constexpr std::size_t fan_out = 4;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const std::size_t first = (fan_out * parent) + 1;
    for (std::size_t child = first; child < std::min(first + fan_out, seats_.size()); ++child) wake(child);
  }

  void wake(std::size_t index) {
    Seat& seat = seats_[index];
    if (!seat.asleep || !seat.called) return;
    {
      const std::scoped_lock until_it_waits(seat.mutex);
    }
    seat.bell.notify_one();
  }

  std::vector<Seat> seats_;
  Job job_{};
  std::atomic<bool> stopping_ = false;
  alignas(128) std::atomic<std::uint32_t> gate_ = 0;
  alignas(128) std::mutex turn_;
  std::deque<Thread> threads_;
};

/// Worker 0.
struct ThreadPool::Caller : Crew::Hand {
  ThreadPool* pool;
  TaskFunction task;
  const Bits* slots;
  int max_workers;

  static Piece first_claim(Worker* worker, std::int64_t count, std::int64_t grain) {
    auto& self = static_cast<Caller&>(*worker);
    grain = std::max<std::int64_t>(grain, 1);
    const std::int64_t deserved = count <= grain ? 1 : count / grain / grains_worth_a_worker;
    const auto workers = static_cast<int>(std::min<std::int64_t>(deserved, self.max_workers));
    if (workers <= 1) {
      self.claim = [](Worker*, std::int64_t, std::int64_t) { return Piece{}; };
      return {0, std::max<std::int64_t>(count, 0)};
    }
    self.crew = &self.pool->crew();
    self.crew->open(self.task, self.slots, workers, count, grain);
    self.claim = Crew::claim;
    return Crew::claim(worker, count, grain);
  }
};

// A fork copies a crew without its threads, and perhaps with its locks held. The copy is left untouched for good.
ThreadPool::~ThreadPool() {
  const Crew* crew = crew_;
  if (crew != nullptr && crew->generation == fork_generation()) delete crew;
}

ThreadPool::Crew& ThreadPool::crew() {
  Crew* crew = crew_;
  if (crew != nullptr && crew->generation == fork_generation()) return *crew;
  auto fresh = std::make_unique<Crew>(workers_);
  return crew_.compare_exchange_strong(crew, fresh.get()) ? *fresh.release() : *crew;
}

void ThreadPool::run(TaskFunction task, const Bits* slots, int max_workers) {
  Caller caller{{{Caller::first_claim, 0}}, this, task, slots, workers_};
  if (max_workers > 0) caller.max_workers = std::min(max_workers, workers_);
  task(slots, &caller);
  if (caller.crew != nullptr) caller.crew->close();
}

void ThreadPool::run_on_all(TaskFunction task, const Bits* slots) {
  Crew& all = crew();
  all.open(task, slots, workers_, workers_, 1);
  Crew::Hand caller{{Crew::claim, 0}, &all};
  task(slots, &caller);
  all.close();
}

}  // namespace raddle::runtime::cpu
