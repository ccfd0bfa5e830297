// For binding a language that has a global lock.
#pragma once

#include <functional>

namespace raddle {

/// Runs a wait, and lets go of the language's lock meanwhile if this thread holds it.
using WaitWrapper = void (*)(const std::function<void()>& wait);

/// A binding can release its lock round a kernel's launch itself. The wrapper is for the waits that it cannot foresee:
/// any operation on tensors may compile and launch, and any call may find one of Raddle's locks taken.
void set_wait_wrapper(WaitWrapper wrapper);

}  // namespace raddle
