// Macros that give a function of `lang` or `lib` a typed face. `result` is a `ValueType`, written in terms of those of
// the operands: `a`, `b` and `c`. Those come from `Describe`, since `type_of` would make an error of a call that is
// meant for another function of the same name.
#pragma once

#include "raddle/embed/value.h"

#define RADDLE_FORWARD_1(name, target, result)                                     \
  template <embed::KernelValue A, ValueType a = embed::Describe<A>::type>          \
  auto name(const A& first, const embed::Where& where = embed::Where::current()) { \
    embed::mark(where);                                                            \
    return embed::typed<result>(target(embed::read(first)));                       \
  }

#define RADDLE_FORWARD_2(name, target, result)                                                      \
  template <class A, embed::Operands<A> B, ValueType a = embed::Describe<A>::type,                  \
            ValueType b = embed::Describe<B>::type>                                                 \
  auto name(const A& first, const B& second, const embed::Where& where = embed::Where::current()) { \
    embed::mark(where);                                                                             \
    return embed::typed<result>(target(embed::read(first), embed::read(second)));                   \
  }

#define RADDLE_FORWARD_3(name, target, result)                                                                      \
  template <class A, class B, embed::Operands<A, B> C, ValueType a = embed::Describe<A>::type,                      \
            ValueType b = embed::Describe<B>::type, ValueType c = embed::Describe<C>::type>                         \
  auto name(const A& first, const B& second, const C& third, const embed::Where& where = embed::Where::current()) { \
    embed::mark(where);                                                                                             \
    return embed::typed<result>(target(embed::read(first), embed::read(second), embed::read(third)));               \
  }
