// Several of a kernel's parameters as one:
//
//     struct Scene {
//       Array<vec3> x;
//       Value<float> dt;
//     };
//     RADDLE_STRUCT(Scene, x, dt);
//
//     Kernel step = [](const Scene& scene) { ... };
//     step({.x = positions, .dt = 0.01F});
#pragma once

#include "raddle/embed/kernel.h"

namespace raddle {
namespace embed {

struct Hosts {
  template <class P>
  using Of = Parameter<P>::Host;
};

template <class T, class Numbers = std::make_index_sequence<member_count<T>>>
struct PackParameter;

template <class T, std::size_t... numbers>
struct PackParameter<T, std::index_sequence<numbers...>> {
  using Host = Members<T, Hosts>;
  static constexpr std::size_t width = (Parameter<MemberType<T, numbers>>::width + ...);

  static void pass(const Host& pack, Passed*& next) {
    (Parameter<MemberType<T, numbers>>::pass(std::get<numbers>(members_of(pack)), next), ...);
  }
  static T receive(Trace& trace, const Passed*& next) {
    return {Parameter<MemberType<T, numbers>>::receive(trace, next)...};
  }
};

template <Struct T>
struct Parameter<T> : PackParameter<T> {};

}  // namespace embed

/// What the host passes for a struct of parameters: the same names, each holding what that parameter takes.
template <embed::Struct T>
using Pack = embed::Parameter<T>::Host;

}  // namespace raddle
