#include "runtime/cpu/stack.h"

#include <fmt/core.h>
#include <pthread.h>

#include <future>

#include "raddle/core/error.h"
#include "runtime/backend.h"
#include "runtime/interrupt.h"

namespace raddle::runtime::cpu {
namespace {

struct Stack {
  void* low = nullptr;
  std::size_t size = 0;
};

Stack own_stack() {
  Stack stack;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  pthread_attr_getstack(&attributes, &stack.low, &stack.size);
  pthread_attr_destroy(&attributes);
  return stack;
}

}  // namespace

bool has_stack(std::size_t bytes) {
  static thread_local const Stack stack = own_stack();
  // A coroutine's stack lies elsewhere, and its size is unknown.
  const std::size_t left = address_of(__builtin_frame_address(0)) - address_of(stack.low);
  return left <= stack.size && left >= bytes;
}

void on_new_stack(std::size_t bytes, const std::function<void()>& work) {
  // The thread's own variables are on its stack too, and so are other libraries'.
  constexpr std::size_t slack = std::size_t{1} << 20;
  std::packaged_task<void()> task([&, flag = &interrupt_flag()] {
    const InterruptScope scope(*flag);
    work();
  });
  const auto start = [](void* task) -> void* {
    (*static_cast<std::packaged_task<void()>*>(task))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, round_up(bytes + slack, slack));
  pthread_t thread{};
  const int failure = pthread_create(&thread, &attributes, start, &task);
  pthread_attr_destroy(&attributes);
  if (failure != 0)
    throw Error(ErrorKind::device, fmt::format("out of memory: no thread can have {} bytes of stack", bytes));
  pthread_join(thread, nullptr);
  task.get_future().get();
}

}  // namespace raddle::runtime::cpu
