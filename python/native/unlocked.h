// Work that is done without the GIL, and that Ctrl-C can stop.
#pragma once

#include <nanobind/nanobind.h>

#include "raddle/core/interrupt.h"

namespace raddle::python {

class Unlocked {
 public:
  Unlocked();
  ~Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  InterruptScope scope_;
  PyThreadState* thread_;
};

using WithoutGil = nanobind::call_guard<Unlocked>;

template <class Work>
auto without_gil(const Work& work) {
  const Unlocked unlocked;
  return work();
}

/// Called once, on import.
void prepare_unlocking();
/// Raises in Python what an `Interrupted` stands for.
void raise_interrupt();

}  // namespace raddle::python
