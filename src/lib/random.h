#pragma once

#include "raddle/lang/control.h"

namespace raddle::lib {

/// As `random` and `randn`, but of a draw that the caller chooses. The second may also use the count after it.
lang::Expr random_of(const lang::Draw& draw, Scalar type);
lang::Expr randn_of(const lang::Draw& draw, Scalar type);

}  // namespace raddle::lib
