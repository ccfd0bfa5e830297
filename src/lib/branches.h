// Control flow that yields values, for routines that a pass inlines. Those of `statements.h` need a whole trace.
#pragma once

#include <functional>
#include <vector>

#include "lang/context.h"

namespace raddle::lib {

using Scalars = std::vector<lang::Expr>;

inline ir::Values unwrapped(const Scalars& scalars) {
  ir::Values values;
  for (const lang::Expr& scalar : scalars) values.push_back(lang::Context::unwrap(scalar));
  return values;
}

inline Scalars wrapped(const ir::Values& values) {
  Scalars scalars;
  for (const ir::Value value : values) scalars.push_back(lang::Context::current().wrap(value));
  return scalars;
}

inline void only_if(const lang::Expr& condition, const std::function<void()>& then) {
  lang::Context::current().builder.if_(lang::Context::unwrap(condition), then);
}

/// The scalar `condition ? then() : otherwise`.
inline lang::Expr either(const lang::Expr& condition, const lang::Lazy& then, const lang::Expr& otherwise) {
  const auto taken = [&] { return unwrapped({then()}); };
  const auto skipped = [&] { return unwrapped({otherwise}); };
  return wrapped(lang::Context::current().builder.if_(lang::Context::unwrap(condition), taken, skipped))[0];
}

inline void count(const lang::Expr& begin, const lang::Expr& end, const std::function<void(const lang::Expr&)>& body) {
  const lang::Context& context = lang::Context::current();
  const ir::Values bounds = unwrapped({begin, end});
  context.builder.for_(bounds[0], bounds[1], [&](ir::Value index) { body(context.wrap(index)); });
}

/// Counts from 0, carrying values from turn to turn.
inline Scalars count(const lang::Expr& end, const Scalars& initial,
                     const std::function<Scalars(const lang::Expr& index, const Scalars& carried)>& body) {
  const lang::Context& context = lang::Context::current();
  const ir::Values bounds = unwrapped({lang::integer(end.scalar(), 0), end});
  return wrapped(context.builder.for_(bounds[0], bounds[1], unwrapped(initial), [&](ir::Value index, const auto& last) {
    return unwrapped(body(context.wrap(index), wrapped(last)));
  }));
}

/// The end of a `count` that is sure to stop. A `while` would cost the loop around it its SIMD lanes.
inline lang::Expr until_done() { return lang::integer(Scalar::i32, INT32_MAX); }

/// Stands directly in a `count`.
inline void stop_if(const lang::Expr& condition, const Scalars& results = {}) {
  lang::Context::current().builder.exit(lang::Context::unwrap(condition), unwrapped(results));
}

/// `bounds` has a beginning and an end for each axis.
inline void in_parallel(const Scalars& bounds, const std::function<void(const Scalars& indices)>& body,
                        ir::LoopHints hints = {}) {
  lang::Context::current().builder.parallel(unwrapped(bounds), hints,
                                            [&](const ir::Values& indices) { body(wrapped(indices)); });
}

}  // namespace raddle::lib
