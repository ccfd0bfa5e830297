// Values and locals of a struct that `RADDLE_STRUCT` describes. Each has the struct's members, as values or references
// of their own types.
#pragma once

#include "raddle/embed/control.h"
#include "raddle/embed/kernel.h"
#include "raddle/embed/struct_members.h"

namespace raddle {
namespace embed {

struct Values {
  template <class T>
  using Of = Value<T>;
};
struct Refs {
  template <class T>
  using Of = Ref<T>;
};

template <class T>
inline constexpr auto leaf_types = []<class... Ms>(std::type_identity<std::tuple<Ms&...>>) {
  return std::array{type_of<Ms>...};
}(std::type_identity<Leaves<T>>{});

}  // namespace embed

template <embed::Struct T>
class Value<T> : public embed::Members<T, embed::Values> {
  using Members = embed::Members<T, embed::Values>;

 public:
  explicit Value(const Members& members) : Members(members) {}
  /// Reads a `Ref` or `Var` now, or makes constants of a struct on the host.
  template <class X>
    requires std::is_same_v<X, T> || std::is_base_of_v<Ref<T>, X>
  Value(const X& whole, const embed::Where& where = embed::Where::current())
      : Value(embed::assemble<embed::Values, T>([&]<class M>(const auto& leaf) { return Value<M>(leaf, where); },
                                                whole)) {}
  /// From something for each member, converted as a store would.
  template <class... Xs>
    requires(sizeof...(Xs) == embed::member_count<T> &&
             !((std::is_same_v<Xs, T> || std::is_base_of_v<Ref<T>, Xs> || std::is_base_of_v<Members, Xs>) || ...))
  Value(const Xs&... parts) : Value(converted(std::index_sequence_for<Xs...>{}, parts...)) {}

 private:
  template <std::size_t... numbers, class... Xs>
  static Members converted(std::index_sequence<numbers...> /*all*/, const Xs&... parts) {
    return {Value<embed::MemberType<T, numbers>>(parts)...};
  }
};

template <embed::Struct T>
class Ref<T> : public embed::Members<T, embed::Refs> {
  using Members = embed::Members<T, embed::Refs>;

 public:
  explicit Ref(const Members& members) : Members(members) {}
  Ref(const Ref&) = default;
  Ref& operator=(const Ref&)
    requires false;

  Ref& operator=(const Value<T>& value) {
    embed::for_each_leaf<T>([&](auto number) {
      const auto& place = std::get<number>(embed::leaves_of(*this)).source().place();
      place.store(embed::read(std::get<number>(embed::leaves_of(value))));
    });
    return *this;
  }
};

template <embed::Struct T>
class Var<T> : public Ref<T> {
  using Where = embed::Where;

 public:
  /// Holds `T{}`.
  Var(const Where& where = Where::current()) : Var(T{}, where) {}
  template <class X>
    requires std::is_same_v<X, T> || std::is_same_v<X, Value<T>> || std::is_base_of_v<Ref<T>, X>
  Var(const X& initial, const Where& where = Where::current()) : Ref<T>(declare(initial, where)) {}
  Var(const Var& other, const Where& where = Where::current()) : Ref<T>(declare(other, where)) {}

  Var& operator=(const Var&)
    requires false;
  using Ref<T>::operator=;

 private:
  template <class X>
  static Ref<T> declare(const X& initial, const Where& where) {
    return embed::assemble<embed::Refs, T>([&]<class M>(const auto& leaf) { return Ref<M>(Var<M>(leaf, where)); },
                                           initial);
  }
};

template <embed::Struct T>
Value(T) -> Value<T>;
template <embed::Struct T>
Value(Ref<T>) -> Value<T>;
template <embed::Struct T>
Var(T) -> Var<T>;
template <embed::Struct T>
Var(Value<T>) -> Var<T>;
template <embed::Struct T>
Var(Ref<T>) -> Var<T>;

/// `choose` between two structs.
template <std::invocable Then, std::invocable Otherwise>
  requires embed::HasMembers<std::remove_cvref_t<std::invoke_result_t<const Then&>>>
auto choose(const embed::Condition& condition, const Then& then, const Otherwise& otherwise,
            const embed::Where& where = embed::Where::current()) {
  using T = embed::StructOf<std::remove_cvref_t<std::invoke_result_t<const Then&>>>::type;
  Var<T> chosen(where);
  if_(condition, [&] { chosen = then(); }, [&] { chosen = otherwise(); });
  return Value<T>(chosen, where);
}

namespace embed {

/// A struct is passed as its leaves.
template <class Family, class T, class HostStruct>
struct StructParameter {
  using Host = HostStruct;
  static constexpr std::size_t width = leaf_count<T>;

  static void pass(const Host& whole, Passed*& next) {
    for_each_leaf<T>([&](auto number) {
      using Leaf = std::remove_cvref_t<std::tuple_element_t<number, Leaves<T>>>;
      Parameter<typename Family::template Of<Leaf>>::pass(std::get<number>(leaves_of(whole)), next);
    });
  }
  static auto receive(Trace& trace, const Passed*& next) {
    return assemble<Family, T>(
        [&]<class M>() { return Parameter<typename Family::template Of<M>>::receive(trace, next); });
  }
};

template <Struct T>
struct Parameter<Value<T>> : StructParameter<Values, T, T> {};

template <Struct T>
struct Returned<Value<T>> {
  using Host = T;
  static constexpr auto types = leaf_types<T>;

  template <class Body>
  static std::vector<lang::Expr> trace(const Body& body) {
    return read_leaves(Value<T>(body()));
  }
  static Value<T> load(std::span<const lang::Place> results) {
    auto next = results.begin();
    return assemble<Values, T>([&]<class M>() { return Value<M>((next++)->load()); });
  }
};
template <Struct T>
struct Returned<Ref<T>> : Returned<Value<T>> {};
template <Struct T>
struct Returned<Var<T>> : Returned<Value<T>> {};

}  // namespace embed
}  // namespace raddle
