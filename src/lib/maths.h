// The ops that a target may lack, written in those that every target has.
#pragma once

#include <span>

#include "raddle/lang/expr.h"

namespace raddle::lib {

/// True for round, rsqrt and the transcendental ops on f32 and f64, and for floor_div and floor_mod on integers.
bool has_polyfill(Opcode code, Scalar type);

/// Emits the op on scalar operands of one type, using no memory and no op that has a polyfill. The forms are shorter
/// if the function being built has `fast_math`; `docs/maths.md` gives the bounds of both.
lang::Expr polyfill(Opcode code, std::span<const lang::Expr> operands);

}  // namespace raddle::lib
