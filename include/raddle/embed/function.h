// Any C++ function of values is inlined into the kernel that calls it. A `Function` can also return early.
#pragma once

#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "raddle/embed/struct_members.h"
#include "raddle/embed/value.h"

namespace raddle {
namespace embed {

/// Reads the scalars, vectors and matrices in a value, a struct or a tuple of them.
template <class X>
std::vector<lang::Expr> read_leaves(const X& whole) {
  return std::apply([](const auto&... leaves) { return std::vector<lang::Expr>{read(leaves)...}; }, leaves_of(whole));
}

/// A value or a struct, as an operand.
struct Whole {
  template <class X>
    requires AnyValue<X> || HasMembers<X>
  Whole(const X& x, const Where& where = Where::current()) : leaves((mark(where), read_leaves(x))), where(where) {}

  std::vector<lang::Expr> leaves;
  Where where;
};

/// What a body may return: nothing, a value, a struct, or a tuple of them.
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

template <class... Xs>
struct Returned<std::tuple<Xs...>> {
  using Host = std::tuple<typename Returned<Xs>::Host...>;
  static constexpr auto types = [] {
    std::array<ValueType, (Returned<Xs>::types.size() + ... + 0)> all;
    std::size_t next = 0;
    const auto append = [&](const auto& some) {
      for (const ValueType& type : some) all[next++] = type;
    };
    (append(Returned<Xs>::types), ...);
    return all;
  }();

  template <class Body>
  static std::vector<lang::Expr> trace(const Body& body) {
    return read_leaves(body());
  }
  static auto load(std::span<const lang::Place> results) {
    const auto take = [&](std::size_t count) { return std::exchange(results, results.subspan(count)).first(count); };
    return std::tuple<decltype(Returned<Xs>::load(results))...>{
        Returned<Xs>::load(take(Returned<Xs>::types.size()))...};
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
void return_(const embed::Whole& value);
void return_(std::initializer_list<embed::Whole> tuple);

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
