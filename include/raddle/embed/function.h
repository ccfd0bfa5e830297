// Any C++ function of values is inlined into the kernel that calls it. A `Function` can also return early.
#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "raddle/embed/value.h"

namespace raddle {
namespace embed {

/// What a body may return: nothing, a value, or a tuple of values.
template <class R>
struct Returned;

template <>
struct Returned<void> {
  using Host = void;
  static constexpr std::array<ValueType, 0> types{};

  template <class Body>
  static std::vector<lang::Expr> trace(const Body& body) {
    body();
    return {};
  }
  static void load(std::span<const lang::Place> /*results*/) {}
};

template <AnyValue X>
struct Returned<X> {
  using Host = HostLike<X>;
  static constexpr std::array types{type_of<X>};

  template <class Body>
  static std::vector<lang::Expr> trace(const Body& body) {
    return {read(body())};
  }
  static Value<Host> load(std::span<const lang::Place> results) { return Value<Host>(results[0].load()); }
};

template <AnyValue... Xs>
struct Returned<std::tuple<Xs...>> {
  using Host = std::tuple<HostLike<Xs>...>;
  static constexpr std::array types{type_of<Xs>...};

  template <class Body>
  static std::vector<lang::Expr> trace(const Body& body) {
    return std::apply([](const auto&... xs) { return std::vector{read(xs)...}; }, body());
  }
  static auto load(std::span<const lang::Place> results) {
    auto next = results.begin();
    return std::tuple<Value<HostLike<Xs>>...>{Value<HostLike<Xs>>((next++)->load())...};
  }
};

using TracedBody = std::function<std::vector<lang::Expr>()>;
using ResultMaker = std::function<lang::Place(int block, const ValueType& type)>;

/// Traces the body as the target of `return_`, and gives the places that hold its results.
std::vector<lang::Place> trace_body(std::span<const ValueType> types, const ResultMaker& make_result,
                                    const TracedBody& body);
/// The same, for a call from the location.
std::vector<lang::Place> trace_call(std::span<const ValueType> types, const TracedBody& body, const Where& where);

template <class Callable>
struct SignatureOf : SignatureOf<decltype(std::function(std::declval<Callable>()))> {};
template <class R, class... Parameters>
struct SignatureOf<std::function<R(Parameters...)>> : std::type_identity<std::remove_cv_t<R>(Parameters...)> {};

}  // namespace embed

/// Leaves the innermost `Function`, or else the kernel. The values convert to its result types.
void return_(const embed::Where& where = embed::Where::current());
void return_(const embed::Argument& value);
void return_(std::initializer_list<embed::Argument> tuple);

template <class Signature>
class Function;

/// Errors inside one also name the line that called it.
template <class R, class... Parameters>
class Function<R(Parameters...)> {
 public:
  template <std::invocable<Parameters...> Body>
  Function(Body body) : body_(std::move(body)) {}

  auto operator()(Parameters... arguments, const embed::Where& where = embed::Where::current()) const {
    using Results = embed::Returned<R>;
    const auto body = [&] { return Results::trace([&] { return body_(std::forward<Parameters>(arguments)...); }); };
    return Results::load(embed::trace_call(Results::types, body, where));
  }

 private:
  std::function<R(Parameters...)> body_;
};

template <class Body>
Function(Body) -> Function<typename embed::SignatureOf<Body>::type>;

}  // namespace raddle
