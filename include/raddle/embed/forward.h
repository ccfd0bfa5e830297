// Macros that give a function of `lang` or `lib` a typed face. `result` is a `ValueType`, written in terms of those of
// the operands: `a`, `b` and `c`.
#pragma once

#include "raddle/embed/value.h"

#define RADDLE_FORWARD_1(name, target, result)                                     \
  template <embed::KernelValue A, ValueType a = embed::type_of<A>>                 \
  auto name(const A& first, const embed::Where& where = embed::Where::current()) { \
    embed::mark(where);                                                            \
    return embed::typed<result>(target(embed::read(first)));                       \
  }

#define RADDLE_FORWARD_2(name, target, result)                                                               \
  template <class A, embed::Operands<A> B, ValueType a = embed::type_of<A>, ValueType b = embed::type_of<B>> \
  auto name(const A& first, const B& second, const embed::Where& where = embed::Where::current()) {          \
    embed::mark(where);                                                                                      \
    return embed::typed<result>(target(embed::read(first), embed::read(second)));                            \
  }

#define RADDLE_FORWARD_3(name, target, result)                                                                      \
  template <class A, class B, embed::Operands<A, B> C, ValueType a = embed::type_of<A>,                             \
            ValueType b = embed::type_of<B>, ValueType c = embed::type_of<C>>                                       \
  auto name(const A& first, const B& second, const C& third, const embed::Where& where = embed::Where::current()) { \
    embed::mark(where);                                                                                             \
    return embed::typed<result>(target(embed::read(first), embed::read(second), embed::read(third)));               \
  }
