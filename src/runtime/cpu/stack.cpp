#include "runtime/cpu/stack.h"

#include <pthread.h>

#include <future>

#include "runtime/backend.h"
#include "runtime/cpu/thread.h"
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

std::optional<std::size_t> stack_left() {
  static thread_local const Stack stack = own_stack();
  const std::size_t left = address_of(__builtin_frame_address(0)) - address_of(stack.low);
  return left <= stack.size ? std::optional(left) : std::nullopt;
}

void on_new_stack(std::size_t bytes, const std::function<void()>& work) {
  std::packaged_task<void()> task([&, flag = &interrupt_flag()] {
    const InterruptScope scope(*flag);
    work();
  });
  std::future<void> outcome = task.get_future();
  const Thread thread(bytes, std::ref(task));
  outcome.get();
}

}  // namespace raddle::runtime::cpu
