// Each worker visits every task, starting from a different one, and takes a seat at those that have one left. The
// caller does too, so the group ends even if no one else turns up.
#include "runtime/cpu/task_group.h"

#include <algorithm>
#include <atomic>

#include "core/cache_line.h"
#include "runtime/small_array.h"

namespace raddle::runtime::cpu {
namespace {

struct alignas(cache_line_bytes) Progress {
  std::atomic<int> arrivals = 0;
  std::atomic<std::int64_t> claimed = 0;
};

/// A worker at one task.
struct Seat : Worker {
  Progress* progress;
  int seats;

  static Piece claim_next(Worker* worker, std::int64_t count, std::int64_t grain) {
    constexpr std::int64_t pieces_for_each_worker = 4;
    const auto& self = static_cast<Seat&>(*worker);
    grain = std::max<std::int64_t>(grain, 1);
    std::int64_t begin = self.progress->claimed.load(std::memory_order_relaxed);
    while (begin < count) {
      const std::int64_t left = count - begin;
      const std::int64_t grains = std::max<std::int64_t>(left / grain / self.seats / pieces_for_each_worker, 1);
      const std::int64_t end = begin + std::min(grains * grain, left);
      if (self.progress->claimed.compare_exchange_weak(begin, end, std::memory_order_relaxed)) return {begin, end};
    }
    return {};
  }
};

struct Group {
  std::span<const CompiledTask> tasks;
  std::span<Progress> progress;
  const Bits* slots;
  int workers;

  /// A task whose slots are the group.
  static void visit(const Bits* self, Worker* worker) {
    const auto& group = *reinterpret_cast<const Group*>(self);
    for (std::size_t turn = 0; turn < group.tasks.size(); ++turn) {
      const std::size_t number = (worker->index + turn) % group.tasks.size();
      const CompiledTask& task = group.tasks[number];
      const int limit = task.shape.parallel ? task.shape.max_threads : 1;
      const int seats = limit > 0 ? std::min(limit, group.workers) : group.workers;
      Progress& progress = group.progress[number];
      Seat seat{{Seat::claim_next, progress.arrivals.fetch_add(1, std::memory_order_relaxed)}, &progress, seats};
      if (seat.index < seats) task.function(group.slots, &seat);
    }
  }
};

}  // namespace

void run_group(ThreadPool& pool, std::span<const CompiledTask> tasks, const Bits* slots) {
  SmallArray<Progress, 16> progress(tasks.size());
  const Group group{tasks, progress.span(), slots, pool.workers()};
  pool.run_on_all(Group::visit, reinterpret_cast<const Bits*>(&group));
}

}  // namespace raddle::runtime::cpu
