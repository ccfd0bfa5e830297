#pragma once

#include "raddle/embed/function.h"
#include "raddle/lang/routine.h"

namespace raddle {
namespace embed {

/// Emits a call, and gives the places that hold its results. The body may use `return_`.
std::vector<lang::Place> trace_routine_call(const void* identity, const std::vector<lang::Expr>& arguments,
                                            std::span<const ValueType> types, const lang::RoutineBody& body,
                                            const Where& where);

}  // namespace embed

template <class Signature>
class Recursive;

/// A function that is really called, so it may call itself, or another that calls it back:
///
///     Recursive<Value<int>(Value<int>)> factorial = [&](Value<int> n) {
///       return choose(n > 1, [&] { return n * factorial(n - 1); }, [] { return 1; });
///     };
///
/// A parallel loop that calls one runs a lane at a time. `DeviceOptions::max_call_depth` limits the depth.
template <class R, class... Ts>
class Recursive<R(Value<Ts>...)> {
 public:
  template <std::invocable<Value<Ts>...> Body>
  Recursive(Body body) : body_(std::move(body)) {}

  auto operator()(const embed::Shaped<embed::type_of<Ts>.shape>&... arguments,
                  const embed::Where& where = embed::Where::current()) const {
    using Results = embed::Returned<R>;
    const auto body = [&](std::span<const lang::Expr> parameters) {
      [[maybe_unused]] auto next = parameters.begin();
      const std::tuple<Value<Ts>...> values{Value<Ts>(*next++)...};
      return Results::trace([&] { return std::apply(body_, values); });
    };
    return Results::load(embed::trace_routine_call(this, {lang::coerce(arguments.use(), embed::type_of<Ts>)...},
                                                   Results::types, body, where));
  }

 private:
  std::function<R(Value<Ts>...)> body_;
};

}  // namespace raddle
