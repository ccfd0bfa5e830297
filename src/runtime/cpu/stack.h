#pragma once

#include <cstddef>
#include <functional>

namespace raddle::runtime::cpu {

/// Whether the calling thread can still use this much stack.
bool has_stack(std::size_t bytes);
/// Waits for a new thread that can, and throws whatever the work throws.
void on_new_stack(std::size_t bytes, const std::function<void()>& work);

/// Does work that needs this much stack, however small the calling thread's is.
template <class Work>
void with_stack(std::size_t bytes, const Work& work) {
  has_stack(bytes) ? work() : on_new_stack(bytes, work);
}

}  // namespace raddle::runtime::cpu
