// The derivative of each lanewise op. Operands and results are scalars, so one rule serves both modes.
#pragma once

#include "ir/builder.h"

namespace raddle::autodiff {

/// Whether the result of a lanewise op changes smoothly with that operand, or holds its bits.
bool depends_on(const ir::Function& function, const ir::Op& op, std::uint32_t operand);

/// Whether the op passes on the derivative of one operand, and gives the others 0.
inline bool chooses(Opcode code) { return code == Opcode::select || code == Opcode::min || code == Opcode::max; }

struct Application {
  Opcode code;
  ir::Values operands;
  ir::Value result;
};

/// `factor` times the derivative of the result by that operand. A factor of 0 gives 0 even at a pole. If it
/// `may_be_unchosen`, it does so whatever the operands are: a value that a `select` discards is often NaN.
ir::Value times_slope(ir::Builder& out, const Application& op, std::uint32_t operand, ir::Value factor,
                      bool may_be_unchosen = false);

}  // namespace raddle::autodiff
