#include "runtime/cpu/thread_pool.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "runtime/backend.h"

namespace raddle::runtime::cpu {
namespace {

/// A task that records who claimed what.
struct Loop {
  std::int64_t count;
  std::int64_t grain;
  /// Each worker holds its first piece until this many have one.
  std::size_t quorum = 0;

  std::mutex mutex;
  std::vector<Piece> pieces;
  std::set<int> workers;

  void run(ThreadPool& pool, int max_workers = 0) {
    const Bits self = address_of(this);
    pool.run([](const Bits* slots, Worker* worker) { reinterpret_cast<Loop*>(host_pointer(*slots))->work(worker); },
             &self, max_workers);
  }

  void work(Worker* worker) {
    while (true) {
      const Piece piece = worker->claim(worker, count, grain);
      if (piece.begin == piece.end) return;
      std::unique_lock lock(mutex);
      pieces.push_back(piece);
      workers.insert(worker->index);
      while (workers.size() < quorum) {
        lock.unlock();
        std::this_thread::yield();
        lock.lock();
      }
    }
  }

  bool covers_once_in_whole_grains() {
    std::ranges::sort(pieces, {}, &Piece::begin);
    std::int64_t next = 0;
    for (const Piece& piece : pieces) {
      if (piece.begin != next || piece.begin % grain != 0) return false;
      next = piece.end;
    }
    return next == count;
  }
};

TEST(ThreadPool, EveryIterationIsClaimedOnce) {
  ThreadPool pool(4);
  for (const std::int64_t count : {0LL, 1LL, 7LL, 64LL, 1001LL, 100003LL, (1LL << 40) + 3, (1LL << 62) + 1}) {
    for (const std::int64_t grain : {1, 3, 16, 5000}) {
      Loop loop{count, grain};
      loop.run(pool);
      EXPECT_TRUE(loop.covers_once_in_whole_grains()) << count << " in grains of " << grain;
    }
  }
}

// As the rows through the middle of a fractal do.
TEST(ThreadPool, NoPieceOutlastsTheLoopEvenIfOneShareHoldsAllTheWork) {
  constexpr int workers = 16;
  constexpr int share = 1 << 12;
  ThreadPool pool(workers);
  Loop loop{workers * share, 1};
  loop.run(pool);
  for (const Piece& piece : loop.pieces) EXPECT_LT(piece.end - piece.begin, share / workers);
}

TEST(ThreadPool, ATinyLoopIsOnePieceOnTheCaller) {
  ThreadPool pool(4);
  Loop loop{300, 100};
  loop.run(pool);
  EXPECT_EQ(loop.pieces.size(), 1U);
  EXPECT_THAT(loop.workers, testing::ElementsAre(0));
}

TEST(ThreadPool, EveryWorkerJoinsEvenAfterSleeping) {
  ThreadPool pool(7);
  for (int launch = 0; launch < 3; ++launch) {
    Loop loop{.count = 10000, .grain = 1, .quorum = 7};
    loop.run(pool);
    EXPECT_THAT(loop.workers, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(ThreadPool, ALimitOnWorkersHoldsStraightAfterAWiderLaunch) {
  ThreadPool pool(4);
  for (int launch = 0; launch < 300; ++launch) {
    Loop{1000, 1}.run(pool);
    Loop narrow{1000, 1};
    narrow.run(pool, 2);
    ASSERT_LT(*narrow.workers.rbegin(), 2);
    ASSERT_TRUE(narrow.covers_once_in_whole_grains());
  }
}

TEST(ThreadPool, SeveralThreadsLaunchAtOnce) {
  ThreadPool pool(3);
  std::vector<std::jthread> launchers;
  launchers.reserve(4);
  for (int launcher = 0; launcher < 4; ++launcher) {
    launchers.emplace_back([&] {
      for (int launch = 0; launch < 200; ++launch) {
        Loop loop{launch * 7, 2};
        loop.run(pool);
        ASSERT_TRUE(loop.covers_once_in_whole_grains());
      }
    });
  }
}

TEST(ThreadPool, TheChildOfAForkGetsWorkersOfItsOwn) {
  auto pool = std::make_unique<ThreadPool>(3);
  Loop{.count = 1000, .grain = 1, .quorum = 3}.run(*pool);
  const pid_t child = fork();
  if (child == 0) {
    Loop loop{.count = 1000, .grain = 1, .quorum = 3};
    loop.run(*pool);
    pool.reset();
    _exit(loop.covers_once_in_whole_grains() ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace raddle::runtime::cpu
