// Control flow for routines written in the kernel language.
#pragma once

#include "raddle/lang/control.h"

namespace raddle::lib {

inline lang::Expr int32(std::int64_t value) { return lang::integer(Scalar::i32, value); }

template <class Then>
void when(const lang::Expr& condition, const Then& then) {
  lang::begin_if(condition);
  then();
  lang::end_if();
}

template <class Then, class Otherwise>
void when(const lang::Expr& condition, const Then& then, const Otherwise& otherwise) {
  lang::begin_if(condition);
  then();
  lang::begin_else();
  otherwise();
  lang::end_if();
}

/// A serial loop from 0.
template <class Body>
void repeat(const lang::Expr& count, const Body& body) {
  const lang::Range range{int32(0), count};
  body(lang::begin_for({&range, 1}, {.serial = true}).front());
  lang::end_loop();
}

/// The same, unrolled if it is at most `longest`.
template <class Body>
void unroll(std::int64_t count, std::int64_t longest, const Body& body) {
  if (count > longest) return repeat(int32(count), body);
  for (std::int64_t turn = 0; turn < count; ++turn) body(int32(turn));
}

inline lang::Place at(const lang::ArrayRef& array, std::initializer_list<lang::Expr> indices) {
  return array.at(std::span(indices.begin(), indices.size()));
}

}  // namespace raddle::lib
