#pragma once

#include "raddle/embed/struct.h"
#include "raddle/lang/routine.h"

namespace raddle {
namespace embed {

/// One that was never given before. An address would not do: a later function may have that of one that is gone.
const void* new_routine_identity();

/// Emits a call, and gives the places that hold its results. The body may use `return_`.
std::vector<lang::Place> trace_routine_call(const void* identity, const std::vector<lang::Expr>& arguments,
                                            std::span<const ValueType> types, const lang::RoutineBody& body,
                                            const Where& where);

/// What can be passed for a `Value<T>`, which it converts to.
template <class T>
struct Given {
  using Type = Shaped<type_of<T>.shape>;
  static void append(const Type& value, std::vector<lang::Expr>& leaves) {
    leaves.push_back(lang::coerce(value.use(), type_of<T>));
  }
};
template <Struct T>
struct Given<T> {
  using Type = Value<T>;
  static void append(const Type& value, std::vector<lang::Expr>& leaves) {
    for (const lang::Expr& leaf : read_leaves(value)) leaves.push_back(leaf);
  }
};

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

  auto operator()(const embed::Given<Ts>::Type&... arguments,
                  const embed::Where& where = embed::Where::current()) const {
    using Results = embed::Returned<R>;
    const auto body = [&](std::span<const lang::Expr> parameters) {
      [[maybe_unused]] auto next = parameters.begin();
      [[maybe_unused]] const auto take = [&]<class M>() { return Value<M>(*next++); };
      const std::tuple<Value<Ts>...> values{embed::assemble<embed::Values, Ts>(take)...};
      return Results::trace([&] { return std::apply(body_, values); });
    };
    std::vector<lang::Expr> leaves;
    (embed::Given<Ts>::append(arguments, leaves), ...);
    return Results::load(embed::trace_routine_call(identity_, leaves, Results::types, body, where));
  }

 private:
  std::function<R(Value<Ts>...)> body_;
  const void* identity_ = embed::new_routine_identity();
};

}  // namespace raddle
