#include "runtime/vulkan/timestamps.h"

namespace raddle::runtime::vulkan {

QueryPools::Query QueryPools::take() {
  constexpr std::uint32_t pool_size = 64;
  refuse_if_inherited();
  const std::scoped_lock lock(mutex_);
  if (spare_.empty()) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = pool_size};
    pools_.push_back(gpu.make<VkQueryPool>(gpu.vkCreateQueryPool, gpu.vkDestroyQueryPool, info, "make an event"));
    for (std::uint32_t index = 0; index < pool_size; ++index) spare_.push_back({pools_.back().get(), index});
  }
  const Query query = spare_.back();
  spare_.pop_back();
  return query;
}

void QueryPools::give_back(Query query) {
  if (is_inherited()) return;
  const std::scoped_lock lock(mutex_);
  spare_.push_back(query);
}

std::uint64_t Timestamp::ticks() const {
  const Gpu& gpu = pools_.gpu;
  std::uint64_t ticks = 0;
  gpu.check(gpu.vkGetQueryPoolResults(gpu.device, query_.pool, query_.index, 1, sizeof ticks, &ticks, sizeof ticks,
                                      VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
            "time a kernel");
  return ticks;
}

double Timestamp::seconds_since(const Event& earlier) const {
  const Adapter& adapter = pools_.gpu.adapter;
  // The counter may have fewer than 64 bits, and wraps.
  const std::uint32_t unused = 64 - adapter.timestamp_bits;
  const std::uint64_t difference = ticks() - static_cast<const Timestamp&>(earlier).ticks();
  return static_cast<double>(static_cast<std::int64_t>(difference << unused) >> unused) * adapter.seconds_per_tick;
}

}  // namespace raddle::runtime::vulkan
