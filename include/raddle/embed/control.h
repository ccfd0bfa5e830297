// Run-time control flow. C++'s own `if` and `for` run while the kernel is traced, so they specialise and unroll.
#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include "raddle/embed/value.h"
#include "raddle/lang/control.h"

namespace raddle {

class SparseLevel;
namespace embed {
class UntypedField;
}

using LoopConfig = lang::LoopConfig;

/// The indices from `begin` up to, and short of, `end`. A number converts to the range that counts to it.
struct Range {
  static constexpr int axes = 1;

  template <embed::Fits<Shape{}> X>
  Range(const X& count, const embed::Where& where = embed::Where::current())
      : Range(embed::Argument(0, where), embed::Argument(count, where)) {}
  Range(const embed::Argument& begin, const embed::Argument& end) : bounds{begin.use(), end.use()} {}
  /// The step may be negative.
  Range(const embed::Argument& begin, const embed::Argument& end, const embed::Argument& step)
      : bounds{begin.use(), end.use()}, step(step.use()) {}

  lang::Range bounds;
  std::optional<lang::Expr> step;
};

namespace embed {
template <int rank>
struct Grid {
  static constexpr int axes = rank;
  std::array<Range, rank> ranges;
};
}  // namespace embed

/// Every combination of some ranges, the last fastest: `grid(n, Range(1, m))`.
inline embed::Grid<2> grid(const Range& i, const Range& j) { return {{i, j}}; }
inline embed::Grid<3> grid(const Range& i, const Range& j, const Range& k) { return {{i, j, k}}; }
inline embed::Grid<4> grid(const Range& i, const Range& j, const Range& k, const Range& l) { return {{i, j, k, l}}; }

namespace embed {

using Condition = Shaped<Shape{}>;

/// A C++ `return` would leave only the lambda, so a body that returns something is a mistake: see `return_`.
template <class Body, class... Indices>
concept Statements = std::is_void_v<std::invoke_result_t<const Body&, Indices...>>;

struct LoopRequest {
  LoopConfig config;
  bool is_parallel = false;
  Scalar index_type = Scalar::i32;
};
std::vector<lang::Expr> begin_for(std::span<const Range> ranges, const LoopRequest& request);
std::vector<lang::Expr> begin_for(const lang::ArrayRef& cells, const LoopRequest& request);
/// Over the active cells, if they are sparse.
std::vector<lang::Expr> begin_for(const UntypedField& field, const LoopRequest& request);
std::vector<lang::Expr> begin_for(const SparseLevel& level, const LoopRequest& request);

template <class Index, class Body, int... axes>
void call_with_indices(const Body& body, const std::vector<lang::Expr>& indices,
                       std::integer_sequence<int, axes...> /*all*/) {
  constexpr int rank = sizeof...(axes);
  if constexpr (Statements<Body, decltype(Value<Index>(indices[axes]))...>) {
    body(Value<Index>(indices[axes])...);
  } else {
    static_assert(Statements<Body, Value<vec<Index, rank>>>,
                  "a loop's body takes an index for each axis, or one vector of them, and returns nothing");
    body(Value<vec<Index, rank>>(lang::compose(Shape::vector(rank), indices)));
  }
}

template <class Index, class Domain, class Body>
void loop_over(const Domain& domain, const Body& body, bool is_parallel, const LoopConfig& config, const Where& where) {
  if constexpr (AnyValue<Domain>) {
    loop_over<Index>(Range(domain, where), body, is_parallel, config, where);
  } else {
    mark(where);
    const LoopRequest request{config, is_parallel, type_of<Index>.scalar};
    std::vector<lang::Expr> indices;
    if constexpr (std::is_same_v<Domain, Range>) {
      indices = begin_for({&domain, 1}, request);
    } else if constexpr (std::is_same_v<Domain, Grid<Domain::axes>>) {
      indices = begin_for(domain.ranges, request);
    } else if constexpr (requires { begin_for(domain, request); }) {
      indices = begin_for(domain, request);
    } else if constexpr (requires { domain.first_field(); }) {
      indices = begin_for(domain.first_field(), request);
    } else {
      indices = begin_for(domain.cells(), request);
    }
    call_with_indices<Index>(body, indices, std::make_integer_sequence<int, Domain::axes>());
    lang::end_loop();
  }
}

template <class Compute>
lang::Lazy lazy(const Compute& compute, const Where& where) {
  return [&] { return Argument(compute(), where).use(); };
}

template <class Compute>
inline constexpr ValueType type_computed = type_of<std::remove_cvref_t<std::invoke_result_t<const Compute&>>>;

}  // namespace embed

/// Runs the body on every lane of every core, for each index of the domain: a count, a `Range`, a `grid`, a `Field`
/// or an `Array`. The next statement starts when all have ended. It stands at the top level of a kernel.
template <class Index = int, class Domain, class Body>
void parallel_for(const Domain& domain, const Body& body, const LoopConfig& config = {},
                  const embed::Where& where = embed::Where::current()) {
  embed::loop_over<Index>(domain, body, true, config, where);
}

/// The same, in order, anywhere.
template <class Index = int, class Domain, class Body>
void for_(const Domain& domain, const Body& body, const embed::Where& where = embed::Where::current()) {
  embed::loop_over<Index>(domain, body, false, {}, where);
}

template <std::invocable Test, embed::Statements Body>
void while_(const Test& test, const Body& body, const embed::Where& where = embed::Where::current()) {
  embed::mark(where);
  lang::begin_loop();
  lang::loop_while(embed::Condition(test(), where).use());
  body();
  lang::end_loop();
}

template <embed::Statements Then>
void if_(const embed::Condition& condition, const Then& then) {
  lang::begin_if(condition.use());
  then();
  lang::end_if();
}

template <embed::Statements Then, embed::Statements Otherwise>
void if_(const embed::Condition& condition, const Then& then, const Otherwise& otherwise) {
  lang::begin_if(condition.use());
  then();
  lang::begin_else();
  otherwise();
  lang::end_if();
}

// These act on the innermost `for_`, `while_` or, for `continue_`, `parallel_for`.
void break_(const embed::Where& where = embed::Where::current());
void continue_(const embed::Where& where = embed::Where::current());

/// `condition ? then() : otherwise()`: only one runs.
template <std::invocable Then, std::invocable Otherwise>
auto choose(const embed::Condition& condition, const Then& then, const Otherwise& otherwise,
            const embed::Where& where = embed::Where::current()) {
  return embed::typed<embed::common({embed::type_computed<Then>, embed::type_computed<Otherwise>})>(
      lang::choose(condition.use(), embed::lazy(then, where), embed::lazy(otherwise, where)));
}

/// `first && second()`.
template <std::invocable Second>
Value<bool> and_(const embed::Condition& first, const Second& second,
                 const embed::Where& where = embed::Where::current()) {
  return choose(first, [&] { return Value<bool>(second(), where); }, [] { return false; }, where);
}

/// `first || second()`.
template <std::invocable Second>
Value<bool> or_(const embed::Condition& first, const Second& second,
                const embed::Where& where = embed::Where::current()) {
  return choose(first, [] { return true; }, [&] { return Value<bool>(second(), where); }, where);
}

}  // namespace raddle
