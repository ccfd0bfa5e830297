#pragma once

#include "ir/builder.h"

namespace raddle::ir {

/// A simpler value equal to this pure op, or none. It looks only a fixed distance into the operands, so it takes
/// constant time. A commutative op has any constant on the right.
Value fold(Builder& builder, Opcode code, Type result, std::span<const Value> operands, const Attributes& attributes);

/// How many low bits of an integer are known to be zero, looking through at most `effort` levels of ops.
int low_zeros(const Function& function, Value value, int effort = 8);

}  // namespace raddle::ir
