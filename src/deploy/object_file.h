#pragma once

#include "runtime/compiled_kernel.h"

namespace raddle::deploy {

/// Maps each task's x86-64 ELF object into this process, without LLVM. It knows only what our own code needs: constant
/// sections, 32-bit relative relocations, and a few routines. It throws at anything else, and runs none of the code.
void link_objects(runtime::CompiledKernel& kernel);

}  // namespace raddle::deploy
