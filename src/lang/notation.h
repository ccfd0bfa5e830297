// Notation for routines written in the kernel language. A C++ number takes the scalar type of the `Expr` beside it.
#pragma once

#include <concepts>

#include "raddle/lang/expr.h"

namespace raddle::lang::notation {

inline Expr like(const Expr& /*model*/, const Expr& value) { return value; }
inline Expr like(const Expr& model, double value) { return lang::real(model.scalar(), value); }
Expr like(const Expr& model, std::integral auto value) {
  return lang::integer(model.scalar(), static_cast<std::int64_t>(value));
}

template <class... Operands>
concept AnyExpr = (std::same_as<Operands, Expr> || ...);

template <class First, class... Rest>
const Expr& first_expr(const First& first, const Rest&... rest) {
  if constexpr (std::same_as<First, Expr>) {
    return first;  // NOLINT(bugprone-return-const-ref-from-parameter): callers hold the operands.
  } else {
    return first_expr(rest...);
  }
}

template <class... Operands>
Expr operate(Opcode code, const Operands&... operands) {
  const Expr& model = first_expr(operands...);
  return lang::apply(code, {like(model, operands)...});
}

#define RADDLE_UNARY(name, code) \
  inline Expr name(const Expr& a) { return operate(Opcode::code, a); }
#define RADDLE_BINARY(name, code, first, second) \
  template <class A, class B>                    \
    requires AnyExpr<A, B>                       \
  Expr name(const A& a, const B& b) {            \
    return operate(Opcode::code, first, second); \
  }
RADDLE_UNARY(operator-, neg)
RADDLE_UNARY(operator~, bit_not)
RADDLE_UNARY(abs, abs)
RADDLE_UNARY(floor, floor)
RADDLE_UNARY(trunc, trunc)
RADDLE_UNARY(rint, rint)
RADDLE_UNARY(sqrt, sqrt)
RADDLE_UNARY(rsqrt, rsqrt)
RADDLE_UNARY(exp, exp)
RADDLE_UNARY(log, log)
RADDLE_UNARY(sin, sin)
RADDLE_UNARY(cos, cos)
RADDLE_BINARY(operator+, add, a, b)
RADDLE_BINARY(operator-, sub, a, b)
RADDLE_BINARY(operator*, mul, a, b)
RADDLE_BINARY(operator/, div, a, b)
RADDLE_BINARY(operator%, rem, a, b)
RADDLE_BINARY(operator&, bit_and, a, b)
RADDLE_BINARY(operator|, bit_or, a, b)
RADDLE_BINARY(operator^, bit_xor, a, b)
RADDLE_BINARY(operator<<, shl, a, b)
RADDLE_BINARY(operator>>, shr, a, b)
RADDLE_BINARY(operator<, lt, a, b)
RADDLE_BINARY(operator>, lt, b, a)
RADDLE_BINARY(operator<=, le, a, b)
RADDLE_BINARY(operator>=, le, b, a)
RADDLE_BINARY(equal, eq, a, b)
RADDLE_BINARY(unequal, ne, a, b)
RADDLE_BINARY(min, min, a, b)
RADDLE_BINARY(max, max, a, b)
RADDLE_BINARY(derive_as, derive_as, a, b)
#undef RADDLE_UNARY
#undef RADDLE_BINARY

template <class A, class B, class C>
  requires AnyExpr<A, B, C>
Expr fma(const A& a, const B& b, const C& c) {
  return operate(Opcode::fma, a, b, c);
}

template <class A, class B>
  requires AnyExpr<A, B>
Expr where(const Expr& condition, const A& a, const B& b) {
  return lang::select(condition, like(first_expr(a, b), a), like(first_expr(a, b), b));
}

}  // namespace raddle::lang::notation
