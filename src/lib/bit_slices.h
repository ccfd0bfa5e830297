// Small unsigned integers, one for each bit of a word, so that one instruction works on all of them.
#pragma once

#include <vector>

#include "raddle/lang/expr.h"

namespace raddle::lib {

/// A word for each binary digit, lowest first. There is at least one. A truth value has one.
using Slices = std::vector<lang::Expr>;

/// The same number in every bit.
Slices spread_over(Scalar word, const lang::Expr& number, int digits);
/// `code` is mul, min, max, a bit operation or a comparison. The result has that many digits.
Slices apply_to_slices(Opcode code, Slices a, Slices b, int digits);
/// With fewer operations than adding them in turn.
Slices sum_slices(const std::vector<Slices>& terms, int digits);
Slices select_slices(const lang::Expr& mask, Slices a, Slices b);

}  // namespace raddle::lib
