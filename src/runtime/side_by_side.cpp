#include "runtime/side_by_side.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>
#include <vector>

#include "runtime/cpu/host.h"
#include "runtime/cpu/stack.h"
#include "runtime/interrupt.h"

namespace raddle::runtime {

void side_by_side(std::span<const std::size_t> sizes, std::size_t worth_a_thread,
                  const std::function<void(std::size_t)>& job) {
  std::vector<std::size_t> largest_first(sizes.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::sort(largest_first, std::greater(), [&](std::size_t number) { return sizes[number]; });

  std::atomic<std::size_t> next = 0;
  const auto work = [&, flag = &interrupt_flag()] {
    const InterruptScope scope(*flag);
    for (std::size_t turn = next++; turn < sizes.size(); turn = next++) {
      check_interrupt();
      job(largest_first[turn]);
    }
  };
  std::size_t shares = 0;
  for (const std::size_t size : sizes) shares += std::min(size, worth_a_thread);
  std::size_t threads = shares / worth_a_thread;
  if (threads > 1) threads = std::min<std::size_t>(threads, cpu::usable_processors());
  // Compiling recurses, and a new thread may have little stack.
  const auto help = [&] { cpu::with_stack(std::size_t{6} << 20, work); };
  std::vector<std::future<void>> others;
  for (std::size_t thread = 1; thread < threads; ++thread) others.push_back(std::async(help));
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace raddle::runtime
