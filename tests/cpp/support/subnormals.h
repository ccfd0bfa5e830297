#pragma once

#include <cfenv>

#include "raddle/core/capabilities.h"

namespace raddle::test {

inline bool keeps_subnormals(const Capabilities& device) {
  return device.has(Feature::subnormals) && device.has(Feature::subnormals64);
}

/// While it lives, this thread takes subnormal operands and results for zero, as some devices do.
class FlushingSubnormals {
 public:
  FlushingSubnormals() {
    std::fegetenv(&saved_);
    std::fenv_t flushing = saved_;
#ifdef __x86_64__
    flushing.__mxcsr |= 0x8040;
#else
    flushing.__fpcr |= 1 << 24;
#endif
    std::fesetenv(&flushing);
  }
  ~FlushingSubnormals() { std::fesetenv(&saved_); }
  FlushingSubnormals(const FlushingSubnormals&) = delete;
  FlushingSubnormals& operator=(const FlushingSubnormals&) = delete;

 private:
  std::fenv_t saved_{};
};

/// Whether any of this thread's arithmetic has a subnormal operand while it does the work.
bool meets_subnormal(const auto& work) {
  std::fenv_t after{};
  std::fesetenv(FE_DFL_ENV);
#ifdef __x86_64__
  work();
  std::fegetenv(&after);
  return (after.__mxcsr & 2) != 0;
#else
  const FlushingSubnormals flushing;  // Arm notes only the operands that it flushes.
  work();
  std::fegetenv(&after);
  return (after.__fpsr & 1 << 7) != 0;
#endif
}

}  // namespace raddle::test
