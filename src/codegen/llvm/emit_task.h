#pragma once

#include "codegen/llvm/machine.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace raddle::codegen {

/// Adds the task to the module as `task_symbol`. On the CPU that is a `runtime::cpu::TaskFunction`. On a GPU it has a
/// parameter for each slot that the task reads. The result lacks only its bytes.
TaskCode emit_task(const passes::Task& task, Isa isa, llvm::Module& module);

}  // namespace raddle::codegen
