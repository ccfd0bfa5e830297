#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/vulkan/queue.h"

namespace raddle::runtime::vulkan {

/// The queries that timestamps are written to. One that is given back can be used again at once, in the queue's order.
class QueryPools {
 public:
  struct Query {
    VkQueryPool pool;
    std::uint32_t index;
  };

  explicit QueryPools(const Gpu& gpu) : gpu(gpu) {}
  Query take();
  void give_back(Query query);

  const Gpu& gpu;

 private:
  std::mutex mutex_;
  std::vector<Owned<VkQueryPool>> pools_;
  std::vector<Query> spare_;
};

class Timestamp final : public Event {
 public:
  Timestamp(QueryPools& pools, Queue& queue) : pools_(pools), queue_(queue), query_(pools.take()) {}
  ~Timestamp() override { pools_.give_back(query_); }
  Timestamp(const Timestamp&) = delete;
  Timestamp& operator=(const Timestamp&) = delete;

  void write(CommandList& commands) const { commands.stamp(query_.pool, query_.index); }

  [[nodiscard]] bool is_done() const override { return queue_.is_done(serial); }
  void synchronise() const override { queue_.wait(serial); }
  [[nodiscard]] double seconds_since(const Event& earlier) const override;

  Serial serial = 0;  ///< Of the batch that writes it.

 private:
  [[nodiscard]] std::uint64_t ticks() const;

  QueryPools& pools_;
  Queue& queue_;
  QueryPools::Query query_;
};

}  // namespace raddle::runtime::vulkan
