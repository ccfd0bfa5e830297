// Values of a kernel, and their operators.
#pragma once

#include "raddle/embed/operand.h"

namespace raddle {

template <class T>
class Value;

namespace embed {

template <ValueType type>
auto typed(const lang::Expr& value) {
  return Value<HostType<type.scalar, type.shape.rank, type.shape.rows, type.shape.columns, type.shape.is_complex>>(
      value);
}

template <Opcode code, class... Xs>
auto operate(const Where& where, const Xs&... xs) {
  mark(where);
  return typed<result_of(code, {type_of<Xs>...})>(lang::apply(code, {read(xs)...}));
}

// The two sides convert alike, or C++20 would find `a == b` ambiguous with its reversed form.
template <Shape shape>
class Comparisons {
#define RADDLE_COMPARISON(symbol, code, first, second)                                                       \
  friend auto operator symbol(const Shaped<shape>& a, const Shaped<shape>& b) {                              \
    return typed<as_truth({Scalar::u1, shape})>(lang::apply(Opcode::code, {(first).use(), (second).use()})); \
  }
  RADDLE_COMPARISON(==, eq, a, b)
  RADDLE_COMPARISON(!=, ne, a, b)
  RADDLE_COMPARISON(<, lt, a, b)
  RADDLE_COMPARISON(<=, le, a, b)
  RADDLE_COMPARISON(>, lt, b, a)
  RADDLE_COMPARISON(>=, le, b, a)
#undef RADDLE_COMPARISON
};

/// What values and variables share. There is no conversion to bool, and no `&&` or `||`, which could not skip their
/// second operand: see `and_` and `or_`.
template <class T>
class Operand : Comparisons<type_of<T>.shape> {
 public:
  using Held = T;

  explicit Operand(Source source) : source_(std::move(source)) {}
  [[nodiscard]] const Source& source() const { return source_; }

 private:
  struct Located {
    Located(const Operand& operand, const Where& where = Where::current()) : operand(operand), where(where) {}
    const Operand& operand;
    Where where;
  };

  friend auto operator-(Located a) { return operate<Opcode::neg>(a.where, a.operand); }
  friend auto operator~(Located a) { return operate<Opcode::bit_not>(a.where, a.operand); }
  friend auto operator!(Located a) { return operate<Opcode::eq>(a.where, a.operand, false); }

#define RADDLE_OPERATOR(symbol, code)                    \
  template <AnyValue B>                                  \
  friend auto operator symbol(Located a, const B& b) {   \
    return operate<Opcode::code>(a.where, a.operand, b); \
  }                                                      \
  template <HostValue A>                                 \
  friend auto operator symbol(const A& a, Located b) {   \
    return operate<Opcode::code>(b.where, a, b.operand); \
  }
  RADDLE_OPERATOR(+, add)
  RADDLE_OPERATOR(-, sub)
  RADDLE_OPERATOR(*, mul)
  RADDLE_OPERATOR(/, div)
  RADDLE_OPERATOR(%, rem)
  RADDLE_OPERATOR(&, bit_and)
  RADDLE_OPERATOR(|, bit_or)
  RADDLE_OPERATOR(^, bit_xor)
  RADDLE_OPERATOR(<<, shl)
  RADDLE_OPERATOR(>>, shr)
#undef RADDLE_OPERATOR

  Source source_;
};

/// The parts of a vector or matrix, each a `Part`: a `Value` of a value, and a `Ref` of anything that can be assigned.
template <class T, template <class> class Part>
class Indexable : public Operand<T> {
  static constexpr Shape shape = type_of<T>.shape;
  using Component = HostScalar<type_of<T>.scalar>;

 public:
  using Operand<T>::Operand;

  /// A scalar index for a vector, or a vector of two for a matrix. It may be a run-time value.
  auto operator[](const Argument& index) const
    requires(shape.rank > 0)
  {
    return Part<Component>(this->source().element({index.use()}));
  }
  auto operator()(const Argument& i, const Argument& j) const
    requires(shape.rank == 2)
  {
    return Part<Component>(this->source().element({i.use(), j.use()}));
  }
  [[nodiscard]] auto row(const Argument& index) const
    requires(shape.rank == 2)
  {
    return Part<vec<Component, shape.columns>>(this->source().line(0, index.use()));
  }
  [[nodiscard]] auto column(const Argument& index) const
    requires(shape.rank == 2)
  {
    return Part<vec<Component, shape.rows>>(this->source().line(1, index.use()));
  }

  /// `v.swizzle<2, 0>()` is the vector (z, x). One number gives a scalar.
  template <int... numbers>
  [[nodiscard]] auto swizzle(const Where& where = Where::current()) const {
    static_assert(shape.rank == 1 && ((numbers >= 0 && numbers < shape.rows) && ...), "no such component");
    constexpr Shape picked = sizeof...(numbers) == 1 ? Shape{} : Shape::vector(sizeof...(numbers));
    mark(where);
    return Part<HostType<type_of<T>.scalar, picked.rank, picked.rows, 1>>(this->source().pick({numbers...}, picked));
  }
  [[nodiscard]] auto x(const Where& where = Where::current()) const { return swizzle<0>(where); }
  [[nodiscard]] auto y(const Where& where = Where::current()) const { return swizzle<1>(where); }
  [[nodiscard]] auto z(const Where& where = Where::current()) const { return swizzle<2>(where); }
  [[nodiscard]] auto w(const Where& where = Where::current()) const { return swizzle<3>(where); }

  [[nodiscard]] auto real(const Where& where = Where::current()) const
    requires(shape.is_complex)
  {
    return swizzle<0>(where);
  }
  [[nodiscard]] auto imag(const Where& where = Where::current()) const
    requires(shape.is_complex)
  {
    return swizzle<1>(where);
  }
};

/// Conversions that promotion would make anyway, and constants that keep their kind of number.
template <class From, class To>
inline constexpr bool converts_implicitly =
    (type_of<From>.shape == type_of<To>.shape || (type_of<From>.shape.rank == 0 && type_of<To>.shape.is_complex)) &&
    (promote(type_of<From>.scalar, type_of<To>.scalar) == type_of<To>.scalar ||
     (HostValue<From> && is_float(type_of<From>.scalar) == is_float(type_of<To>.scalar)));

}  // namespace embed

/// A real or complex scalar, a vector or a matrix that the kernel computes. It never changes.
template <class T>
class Value : public embed::Indexable<T, Value> {
  using Base = embed::Indexable<T, Value>;
  static constexpr ValueType type = embed::type_of<T>;

 public:
  /// Reads `x` now, converting it as a store would.
  template <embed::Fits<type.shape> X>
  explicit(!embed::converts_implicitly<X, T>) Value(const X& x, const embed::Where& where = embed::Where::current())
      : Value(embed::Argument(x, where).use()) {}
  /// From its components in row-major order, which shorter vectors may supply: `Value<vec4>{position, 1}`.
  Value(std::initializer_list<embed::Argument> parts, const embed::Where& where = embed::Where::current())
      : Value(embed::Argument(parts, type.shape, where).use()) {}
  explicit Value(const lang::Expr& value) : Base(embed::Source(lang::coerce(value, type))) {}
  explicit Value(embed::Source source) : Base(std::move(source)) {}

  Value(const Value&) = default;
  /// Assignment would happen while tracing, whatever `if_` or loop it stood in. Use a `Var`.
  Value& operator=(const Value&) = delete;
};

template <embed::AnyValue X>
Value(X) -> Value<embed::HostLike<X>>;

}  // namespace raddle
