// The driver assembles one module at a time, however many threads ask, and even an empty one takes milliseconds. So the
// tasks of a kernel share modules.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/compiled_kernel.h"

namespace raddle::runtime::cuda {

/// The PTX of one or more consecutive tasks.
struct Bundle {
  std::string ptx;
  std::vector<std::string> symbols;
};

/// Of as many of the first tasks as can share a module. One that defines more than its entry is always alone.
Bundle bundle_first(std::span<const CompiledTask> tasks);

}  // namespace raddle::runtime::cuda
