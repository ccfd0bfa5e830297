// Functions of a kernel's values. All work per component, and broadcast scalars.
#pragma once

#include "raddle/embed/forward.h"
#include "raddle/lang/complex.h"
#include "raddle/lib/complex.h"
#include "raddle/lib/functions.h"
#include "raddle/lib/random.h"

namespace raddle {

/// Converts each component to the real or complex scalar type `To`. Floats truncate and saturate, and NaN gives 0.
template <embed::HostValue To, embed::KernelValue X>
auto cast(const X& x, const embed::Where& where = embed::Where::current()) {
  constexpr ValueType to = embed::type_of<To>;
  constexpr Shape shape = to.shape.is_complex ? to.shape : embed::as_part(embed::type_of<X>).shape;
  return embed::typed<ValueType{to.scalar, shape}>(embed::Argument(x, where).use());
}

template <embed::HostValue To, embed::KernelValue X>
auto bit_cast(const X& x, const embed::Where& where = embed::Where::current()) {
  constexpr ValueType result{embed::type_of<To>.scalar, embed::type_of<X>.shape};
  return embed::typed<result>(lang::bit_cast(embed::Argument(x, where).use(), result.scalar));
}

#define RADDLE_UNARY(name)                                                     \
  template <embed::KernelValue X>                                              \
  auto name(const X& x, const embed::Where& where = embed::Where::current()) { \
    return embed::operate<Opcode::name>(where, x);                             \
  }
RADDLE_UNARY(abs)
RADDLE_UNARY(popcount)
RADDLE_UNARY(clz)
RADDLE_UNARY(ctz)
RADDLE_UNARY(reverse)
RADDLE_UNARY(floor)
RADDLE_UNARY(ceil)
RADDLE_UNARY(trunc)
RADDLE_UNARY(rint)
RADDLE_UNARY(round)
RADDLE_UNARY(sqrt)
RADDLE_UNARY(rsqrt)
RADDLE_UNARY(exp)
RADDLE_UNARY(expm1)
RADDLE_UNARY(log)
RADDLE_UNARY(log1p)
RADDLE_UNARY(sin)
RADDLE_UNARY(cos)
RADDLE_UNARY(tan)
RADDLE_UNARY(asin)
RADDLE_UNARY(acos)
RADDLE_UNARY(atan)
RADDLE_UNARY(tanh)
RADDLE_UNARY(erf)
#undef RADDLE_UNARY

#define RADDLE_BINARY(name)                                                                \
  template <class A, embed::Operands<A> B>                                                 \
  auto name(const A& a, const B& b, const embed::Where& where = embed::Where::current()) { \
    return embed::operate<Opcode::name>(where, a, b);                                      \
  }
RADDLE_BINARY(min)
RADDLE_BINARY(max)
RADDLE_BINARY(floor_div)
RADDLE_BINARY(floor_mod)
RADDLE_BINARY(pow)
RADDLE_BINARY(atan2)
#undef RADDLE_BINARY

template <class A, class B, embed::Operands<A, B> C>
auto fma(const A& a, const B& b, const C& c, const embed::Where& where = embed::Where::current()) {
  return embed::operate<Opcode::fma>(where, a, b, c);
}

/// Evaluates both sides; `choose` does not.
RADDLE_FORWARD_3(select, lang::select, embed::common({embed::as_truth(a), b, c}))

// See raddle/lib/functions.h.
RADDLE_FORWARD_1(isnan, lib::isnan, embed::as_truth(a))
RADDLE_FORWARD_1(isinf, lib::isinf, embed::as_truth(a))
RADDLE_FORWARD_1(ffs, lib::ffs, embed::as_number(a))
RADDLE_FORWARD_1(fract, lib::fract, embed::as_real(a))
RADDLE_FORWARD_1(sign, lib::sign, embed::as_real(a))
RADDLE_FORWARD_1(log2, lib::log2, embed::as_real(a))
RADDLE_FORWARD_1(radians, lib::radians, embed::as_real(a))
RADDLE_FORWARD_1(degrees, lib::degrees, embed::as_real(a))
RADDLE_FORWARD_2(step, lib::step, embed::as_real(embed::common({a, b})))
RADDLE_FORWARD_2(mod, lib::mod, embed::common({embed::as_real(a), embed::as_real(b)}))
RADDLE_FORWARD_3(clamp, lib::clamp, embed::common({a, b, c}))
RADDLE_FORWARD_3(mix, lib::mix, embed::as_real(embed::common({a, b, c})))
RADDLE_FORWARD_3(smoothstep, lib::smoothstep, embed::as_real(embed::common({a, b, c})))

template <class T>
struct Frexp {
  Value<T> fraction;
  Value<embed::HostLike<T, Scalar::i32>> exponent;
};

template <embed::KernelValue X, class Result = Frexp<typename X::Held>>
Result frexp(const X& x, const embed::Where& where = embed::Where::current()) {
  const auto [fraction, exponent] = lib::frexp(embed::Argument(x, where).use());
  return {decltype(Result::fraction)(fraction), decltype(Result::exponent)(exponent)};
}

// See raddle/lang/complex.h.
RADDLE_FORWARD_1(real, lang::real_part, embed::as_part(a))
RADDLE_FORWARD_1(imag, lang::imaginary_part, embed::as_part(a))
RADDLE_FORWARD_1(conj, lang::conjugate, a)
RADDLE_FORWARD_1(arg, lang::phase, embed::as_real(embed::as_part(a)))

// See raddle/lib/complex.h.
RADDLE_FORWARD_1(cconj, lib::cconj, embed::as_real(a))
RADDLE_FORWARD_1(cinv, lib::cinv, embed::as_real(a))
RADDLE_FORWARD_1(csqrt, lib::csqrt, embed::as_real(a))
RADDLE_FORWARD_1(cexp, lib::cexp, embed::as_real(a))
RADDLE_FORWARD_1(clog, lib::clog, embed::as_real(a))
RADDLE_FORWARD_2(cmul, lib::cmul, embed::common({embed::as_real(a), embed::as_real(b)}))
RADDLE_FORWARD_2(cdiv, lib::cdiv, embed::common({embed::as_real(a), embed::as_real(b)}))
RADDLE_FORWARD_2(cpow, lib::cpow, embed::common({embed::as_real(a), b}))

namespace embed {
/// A draw for each component.
lang::Expr draw(lang::Expr (*distribution)(Scalar), const ValueType& type, const Where& where);
}  // namespace embed

/// Uniform in [0, 1) for floats, and over every value for integers.
template <embed::HostValue T = float>
Value<T> random(const embed::Where& where = embed::Where::current()) {
  return Value<T>(embed::draw(lib::random, embed::type_of<T>, where));
}

/// Normal, with mean 0 and variance 1.
template <embed::HostValue T = float>
Value<T> randn(const embed::Where& where = embed::Where::current()) {
  return Value<T>(embed::draw(lib::randn, embed::type_of<T>, where));
}

}  // namespace raddle
