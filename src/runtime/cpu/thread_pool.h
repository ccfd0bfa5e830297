#pragma once

#include <atomic>

#include "runtime/cpu/worker.h"

namespace raddle::runtime::cpu {

/// Runs a task on the calling thread, and on as many others as its loop deserves. Any thread may call, and so may the
/// child of a fork. Threads start when they are first needed.
class ThreadPool {
 public:
  /// `workers` counts the caller.
  explicit ThreadPool(int workers) : workers_(workers) {}
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// Returns when the task has ended on every worker that began it. `max_workers` is 0 for no limit.
  void run(TaskFunction task, const Bits* slots, int max_workers);
  /// The same for a task that makes no claims: every worker is called at once, though some may come too late to begin.
  void run_on_all(TaskFunction task, const Bits* slots);

  [[nodiscard]] int workers() const { return workers_; }

 private:
  class Crew;
  struct Caller;

  Crew& crew();

  int workers_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace raddle::runtime::cpu
