#include "runtime/interrupt.h"

#include <utility>

namespace raddle {
namespace {

thread_local const std::atomic<bool>* innermost = &runtime::never_interrupted;

}  // namespace

const char* Interrupted::what() const noexcept { return "interrupted"; }

InterruptScope::InterruptScope(const std::atomic<bool>& flag) : outer_(std::exchange(innermost, &flag)) {}
InterruptScope::~InterruptScope() { innermost = outer_; }

const std::atomic<bool>& runtime::interrupt_flag() {
  const bool is_cleaning_up = std::uncaught_exceptions() > 0 || std::current_exception();
  return is_cleaning_up ? never_interrupted : *innermost;
}

void runtime::check_interrupt() {
  if (*innermost && interrupt_flag()) throw Interrupted();
}

}  // namespace raddle
