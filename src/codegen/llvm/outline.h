// Most of LLVM's code generator takes more than linear time in the size of a function. So a huge task is emitted as
// many functions of bounded size, its parts, which pass values through a frame on the entry's stack. There are too many
// to stay in registers anyway, and a call is nothing beside a part.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "codegen/llvm/machine.h"
#include "ir/function.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace raddle::codegen {

/// For each op that begins a part, how many ops of its region the part has; 0 for the others, which in a task of
/// ordinary size is all. Parts may hold parts.
std::vector<std::uint32_t> choose_parts(const ir::Function& task, Isa isa);

/// Makes it legal that the functions use each other's values. The parts are in the order in which they were begun. Each
/// is called once, with a placeholder for its one parameter, the frame.
void connect_parts(llvm::Function& entry, std::span<llvm::Function* const> parts);

/// LLVM's schedulers and its merger of accesses take time quadratic in the accesses between two barriers, so a long
/// block gets empty ones.
void limit_scheduling_windows(llvm::Function& function, int max_accesses);

}  // namespace raddle::codegen
