#include "runtime/cpu/task_group.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "runtime/backend.h"

namespace raddle::runtime::cpu {
namespace {

template <class T>
T& at(Bits address) {
  return *reinterpret_cast<T*>(host_pointer(address));
}

TEST(TaskGroup, HasNoBarrierBetweenItsTasks) {
  const TaskFunction meet = [](const Bits* slots, Worker* /*worker*/) {
    auto& arrivals = at<std::atomic<int>>(slots[0]);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    ++arrivals;
    while (arrivals < 3 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    if (arrivals == 3) ++at<std::atomic<int>>(slots[1]);
  };
  std::atomic<int> arrivals = 0;
  std::atomic<int> meetings = 0;
  const std::vector<Bits> slots{address_of(&arrivals), address_of(&meetings)};
  ThreadPool pool(3);
  run_group(pool, std::vector(3, CompiledTask{.function = meet}), slots.data());
  EXPECT_EQ(meetings, 3);
}

TEST(TaskGroup, GivesEachIterationOnceAndKeepsToTheLimitOfThreads) {
  constexpr int count = 10'007;
  constexpr int tasks = 20;
  const TaskFunction visit = [](const Bits* slots, Worker* worker) {
    constexpr std::int64_t grain = 8;
    EXPECT_LT(worker->index, 2);
    for (Piece piece; piece = worker->claim(worker, count, grain), piece.begin != piece.end;) {
      EXPECT_EQ(piece.begin % grain, 0);
      for (std::int64_t i = piece.begin; i < piece.end; ++i) ++at<std::vector<std::atomic<int>>>(slots[0]).at(i);
    }
  };
  for (const int workers : {1, 2, 5}) {
    std::vector<std::atomic<int>> visits(count);
    const Bits slot = address_of(&visits);
    ThreadPool pool(workers);
    const CompiledTask task{.shape = {.parallel = true, .max_threads = 2}, .function = visit};
    run_group(pool, std::vector(tasks, task), &slot);
    EXPECT_TRUE(std::ranges::all_of(visits, [](const std::atomic<int>& times) { return times == tasks; }))
        << workers << " workers";
  }
}

}  // namespace
}  // namespace raddle::runtime::cpu
