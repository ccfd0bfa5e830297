#include "runtime/cpu/thread.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "raddle/core/error.h"
#include "runtime/backend.h"

namespace raddle::runtime::cpu {

Thread::Thread(std::size_t stack_bytes, std::function<void()> work) : work_(std::move(work)) {
  // The thread's own variables are on its stack too, and so are other libraries'.
  constexpr std::size_t slack = std::size_t{1} << 20;
  const auto start = [](void* self) -> void* {
    static_cast<Thread*>(self)->work_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t usual = 0;
  pthread_attr_getstacksize(&attributes, &usual);
  pthread_attr_setstacksize(&attributes, std::max(usual, round_up(stack_bytes + slack, slack)));
  const int failure = pthread_create(&handle_, &attributes, start, this);
  pthread_attr_destroy(&attributes);
  if (failure != 0)
    throw Error(ErrorKind::device, fmt::format("out of memory: no thread can have {} bytes of stack", stack_bytes));
}

}  // namespace raddle::runtime::cpu
