#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace raddle::runtime::cpu {

/// How much stack the calling thread can still use. That of a coroutine is unknown.
std::optional<std::size_t> stack_left();
/// Waits for a new thread that has this much, and throws whatever the work throws.
void on_new_stack(std::size_t bytes, const std::function<void()>& work);

/// Does work that needs this much stack, however small the calling thread's is.
template <class Work>
void with_stack(std::size_t bytes, const Work& work) {
  stack_left() >= bytes ? work() : on_new_stack(bytes, work);
}

}  // namespace raddle::runtime::cpu
