#pragma once

#include "ir/function.h"
#include "raddle/core/capabilities.h"
#include "runtime/compiled_kernel.h"

namespace raddle::codegen::spirv {

struct TaskCode {
  runtime::CompiledTask task;
  std::int64_t local_bytes = 0;
};

/// A module whose entry point is the task, which has been legalised for the device.
TaskCode emit_task(const ir::Function& task, const runtime::LaunchShape& shape, const Capabilities& device);

}  // namespace raddle::codegen::spirv
