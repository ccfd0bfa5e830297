// Complex numbers, held as 2-vectors. Roots, logarithms and powers take the principal branch.
#pragma once

#include "raddle/lang/expr.h"

namespace raddle::lib {

lang::Expr cmul(const lang::Expr& a, const lang::Expr& b);
lang::Expr cdiv(const lang::Expr& a, const lang::Expr& b);
lang::Expr cconj(const lang::Expr& z);
lang::Expr cinv(const lang::Expr& z);
lang::Expr csqrt(const lang::Expr& z);
lang::Expr cexp(const lang::Expr& z);
lang::Expr clog(const lang::Expr& z);
/// The exponent is a real scalar. Every power of 0 is 0.
lang::Expr cpow(const lang::Expr& z, const lang::Expr& exponent);

}  // namespace raddle::lib
