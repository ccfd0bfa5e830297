// How C++ expressions reach `lang`, with their source locations.
//
// An operator cannot have a defaulted `std::source_location`, but the constructor that converts its argument can. So
// operators take one of the small classes here, which are made at the user's line.
#pragma once

#include <initializer_list>
#include <source_location>
#include <span>
#include <variant>

#include "raddle/embed/host_types.h"
#include "raddle/embed/result_types.h"
#include "raddle/lang/place.h"

namespace raddle::embed {

using Where = std::source_location;

/// The ops and errors that follow come from here.
void mark(const Where& where);

/// A value, or a place that is loaded each time it is read.
class Source {
 public:
  explicit Source(lang::Expr value) : held_(std::move(value)) {}
  explicit Source(lang::Place place) : held_(std::move(place)) {}

  [[nodiscard]] lang::Expr read() const;
  [[nodiscard]] const lang::Place& place() const { return std::get<lang::Place>(held_); }
  [[nodiscard]] Source element(std::initializer_list<lang::Expr> indices) const;
  [[nodiscard]] Source line(int axis, const lang::Expr& index) const;
  [[nodiscard]] Source pick(std::initializer_list<int> numbers, Shape shape) const;

 private:
  std::variant<lang::Expr, lang::Place> held_;
};

/// A `Value`, `Ref` or `Var`.
template <class X>
concept KernelValue = requires { typename X::Held; };
/// One that becomes a constant of the kernel.
template <class X>
concept HostValue = !KernelValue<X> && requires { Describe<X>::type; };
template <class X>
concept AnyValue = KernelValue<X> || HostValue<X>;
/// The operands of an op that runs in the kernel.
template <class... Xs>
concept Operands = (AnyValue<Xs> && ...) && (KernelValue<Xs> || ...);

template <KernelValue X>
struct Describe<X> : Describe<typename X::Held> {};

/// It has the shape, or is a scalar to broadcast.
template <class X, Shape shape>
concept Fits = AnyValue<X> && (type_of<X>.shape == shape || type_of<X>.shape.rank == 0);

lang::Expr constant(const ValueType& type, const void* packed);

template <AnyValue X>
lang::Expr read(const X& x) {
  if constexpr (KernelValue<X>) {
    return x.source().read();
  } else {
    return constant(type_of<X>, &x);
  }
}

/// An operand of any type.
class Argument {
 public:
  template <AnyValue X>
  Argument(const X& x, const Where& where = Where::current()) : Argument((mark(where), read(x)), where) {}
  /// Joins the parts into that shape.
  Argument(std::initializer_list<Argument> parts, Shape shape, const Where& where);

  /// Marks where it was written, and gives its value.
  [[nodiscard]] const lang::Expr& use() const;
  [[nodiscard]] const Where& where() const { return where_; }

 private:
  Argument(lang::Expr value, const Where& where) : value_(std::move(value)), where_(where) {}

  lang::Expr value_;
  Where where_;
};

/// An operand that fits the shape, or a braced list of its components.
template <Shape shape>
struct Shaped : Argument {
  template <Fits<shape> X>
  Shaped(const X& x, const Where& where = Where::current()) : Argument(x, where) {}
  Shaped(std::initializer_list<Argument> parts, const Where& where = Where::current())
      : Argument(parts, shape, where) {}
};

}  // namespace raddle::embed
