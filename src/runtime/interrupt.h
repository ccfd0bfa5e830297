#pragma once

#include "raddle/core/interrupt.h"

namespace raddle::runtime {

/// A scope on this shields work that must not be left half done.
inline constexpr std::atomic<bool> never_interrupted = false;

/// What this thread heeds now. A thread that works for it opens a scope on the same.
const std::atomic<bool>& interrupt_flag();
void check_interrupt();

}  // namespace raddle::runtime
