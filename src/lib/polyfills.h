// Stand-ins for the arithmetic that some devices lack. Each takes scalars, and means exactly what its op does unless it
// says otherwise.
#pragma once

#include <span>

#include "raddle/lang/expr.h"

namespace raddle::lib {

// integer_polyfills.cpp

/// An elementwise op on 8- or 16-bit integers, other than a count or reversal of bits, done in 32.
lang::Expr in_32_bits(Opcode code, std::span<const lang::Expr> operands);
/// `popcount`, `clz`, `ctz` or `reverse` of any width, from those of 32 bits.
lang::Expr by_words(Opcode code, const lang::Expr& x);
/// `rem`, from the quotient.
lang::Expr truncated_remainder(const lang::Expr& a, const lang::Expr& b);

// float_polyfills.cpp

/// Between f16 or bf16 and f32.
lang::Expr widen_float(const lang::Expr& x);
lang::Expr narrow_float(const lang::Expr& x, Scalar to);

/// A step of Newton's method with an exact residual, which rounds a close result correctly in all but very rare cases.
/// Results near the ends of the range are left as they are.
lang::Expr refined_quotient(const lang::Expr& a, const lang::Expr& b);
lang::Expr refined_root(const lang::Expr& x);
/// Cheaper, and enough to make a quotient exact when the type can hold it.
lang::Expr quickly_refined_quotient(const lang::Expr& a, const lang::Expr& b);

/// `floor`, `ceil`, `trunc` or `rint`, from sums and comparisons.
lang::Expr whole_by_sums(Opcode code, const lang::Expr& x);

/// `fma` of f32, in f64.
lang::Expr fma_through_doubles(const lang::Expr& a, const lang::Expr& b, const lang::Expr& c);
/// `fma` in its own type. It may round twice if the result is subnormal, or the product is near the top of the range.
lang::Expr fma_by_halves(const lang::Expr& a, const lang::Expr& b, const lang::Expr& c);

}  // namespace raddle::lib
