#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace raddle::runtime {

/// Calls `job(i)` for each of the sizes, largest first, with a thread for each `worth_a_thread` of work, as far
/// as there are processors. It is for slow work such as compiling. If jobs throw, so does it, once all have ended.
void side_by_side(std::span<const std::size_t> sizes, std::size_t worth_a_thread,
                  const std::function<void(std::size_t)>& job);

}  // namespace raddle::runtime
