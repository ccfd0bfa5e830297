// Instructions of x86 that LLVM would not choose by itself.
#pragma once

#include "codegen/llvm/emission.h"

namespace raddle::codegen {

/// To 14 bits with AVX-512, and otherwise to 12.
llvm::Value* emit_x86_rsqrt_estimate(Emission& emission, llvm::Value* whole);

/// A `min` or `max` of float vectors by `vrangeps`, which passes on a signalling NaN; null if that is missing or no
/// better. `vminps` needs two more instructions to prefer a number to a NaN, unless an operand is constant.
llvm::Value* emit_x86_extreme(Emission& emission, const ir::Op& op);

/// A vector of f32 as i32, with the lowest i32 for all that is out of range; null for other types and processors.
llvm::Value* emit_x86_truncation(Emission& emission, llvm::Value* whole);

/// A lane of i32, moved to a scalar register with its neighbour. Extending their signs, as offsets need, then also
/// parts them, so it takes half the moves; null for other types and processors.
llvm::Value* emit_x86_extract(Emission& emission, const ir::Op& op);

}  // namespace raddle::codegen
