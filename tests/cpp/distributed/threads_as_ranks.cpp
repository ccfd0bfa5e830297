#include "distributed/threads_as_ranks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <utility>

#include "raddle/core/error.h"

namespace raddle::test {
namespace {

class PostOffice {
 public:
  /// The sender, the receiver, and whether it is for `all_gather`.
  using Route = std::tuple<int, int, bool>;

  void put(const Route& route, std::span<const std::byte> message) {
    const std::scoped_lock lock(mutex_);
    boxes_[route].emplace_back(message.begin(), message.end());
    arrival_.notify_all();
  }

  void take(const Route& route, std::span<std::byte> room) {
    std::unique_lock lock(mutex_);
    auto& box = boxes_[route];
    if (!arrival_.wait_for(lock, std::chrono::seconds(10), [&] { return !box.empty(); })) {
      throw std::logic_error("a rank hangs");
    }
    const std::vector<std::byte> message = std::move(box.front());
    box.pop_front();
    if (message.size() > room.size()) throw Error(ErrorKind::device, "a message was cut short");
    std::ranges::copy(message, room.begin());
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrival_;
  std::map<Route, std::deque<std::vector<std::byte>>> boxes_;
};

class BetweenThreads final : public Transport {
 public:
  BetweenThreads(PostOffice& office, int rank, int size) : office_(office), rank_(rank), size_(size) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void send(int to, std::span<const std::byte> message) override { office_.put({rank_, to, false}, message); }
  void receive(int from, std::span<std::byte> message) override { awaited_.emplace_back(from, message); }
  void wait() override {
    for (const auto& [from, room] : std::exchange(awaited_, {})) office_.take({from, rank_, false}, room);
  }
  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    for (int to = 0; to < size_; ++to) office_.put({rank_, to, true}, own);
    for (int from = 0; from < size_; ++from) {
      office_.take({from, rank_, true}, all.subspan(from * own.size(), own.size()));
    }
  }

 private:
  PostOffice& office_;
  int rank_;
  int size_;
  std::vector<std::pair<int, std::span<std::byte>>> awaited_;
};

}  // namespace

void on_ranks(int count, const std::function<void(const Ranks&)>& body) {
  PostOffice office;
  std::vector<std::jthread> threads(count);
  for (int rank = 0; rank < count; ++rank) {
    threads[rank] = std::jthread([&, rank] {
      EXPECT_NO_THROW(body(Ranks(std::make_unique<BetweenThreads>(office, rank, count)))) << "on rank " << rank;
    });
  }
}

}  // namespace raddle::test
