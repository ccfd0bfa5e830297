// Describing a user's struct, and walking its members. A leaf is a member that is not itself a struct.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

/// Lets kernels use a struct. Write it after the struct, in its namespace, and name every member in order: up to 64
/// scalars, vectors, matrices and other such structs. A struct of a kernel's parameters is a pack: see `pack.h`.
#define RADDLE_STRUCT(Type, ...)                                                                                \
  struct RaddleDescriptionOf##Type {                                                                            \
    static constexpr std::tuple pointers{RADDLE_EACH(RADDLE_POINTER, Type, __VA_ARGS__)};                       \
    [[maybe_unused]] static constexpr const char* raddle_names[]{RADDLE_EACH(RADDLE_NAME, Type, __VA_ARGS__)};  \
    template <class RaddleFamily>                                                                               \
    struct Members {                                                                                            \
      using RaddleStruct = Type;                                                                                \
      RADDLE_EACH(RADDLE_MEMBER, Type, __VA_ARGS__)                                                             \
      [[nodiscard]] auto raddle_members() const { return std::tie(__VA_ARGS__); }                               \
    };                                                                                                          \
    /* Does not compile if a member was left out. */                                                            \
    static void check(const Type& raddle_whole) { [[maybe_unused]] const auto& [__VA_ARGS__] = raddle_whole; }  \
  };                                                                                                            \
  [[maybe_unused]] constexpr RaddleDescriptionOf##Type raddle_describe(std::type_identity<Type>) { return {}; } \
  static_assert(std::is_aggregate_v<Type>, "a kernel's struct is plain data")

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names.
#define RADDLE_POINTER(Type, name) &Type::name,
#define RADDLE_NAME(Type, name) #name,
#define RADDLE_MEMBER(Type, name) typename RaddleFamily::template Of<decltype(Type::name)> name;
// NOLINTEND(bugprone-macro-parentheses)

// A macro cannot call itself, so each step leaves the next for a later scan to find.
#define RADDLE_EACH(macro, Type, ...) RADDLE_SCAN_64(RADDLE_STEP(macro, Type, __VA_ARGS__))
#define RADDLE_STEP(macro, Type, name, ...) \
  macro(Type, name) __VA_OPT__(RADDLE_NEXT_STEP RADDLE_PARENTHESES(macro, Type, __VA_ARGS__))
#define RADDLE_NEXT_STEP() RADDLE_STEP
#define RADDLE_PARENTHESES ()
#define RADDLE_SCAN_64(...) RADDLE_SCAN_16(RADDLE_SCAN_16(RADDLE_SCAN_16(RADDLE_SCAN_16(__VA_ARGS__))))
#define RADDLE_SCAN_16(...) RADDLE_SCAN_4(RADDLE_SCAN_4(RADDLE_SCAN_4(RADDLE_SCAN_4(__VA_ARGS__))))
#define RADDLE_SCAN_4(...) RADDLE_SCAN(RADDLE_SCAN(RADDLE_SCAN(RADDLE_SCAN(__VA_ARGS__))))
#define RADDLE_SCAN(...) __VA_ARGS__

namespace raddle::embed {

template <class T>
using DescriptionOf = decltype(raddle_describe(std::type_identity<T>{}));

/// A host type that `RADDLE_STRUCT` has described.
template <class T>
concept Struct = requires { typename DescriptionOf<T>; };

/// An aggregate with the names of `T`, holding a `Family::Of<M>` for each member of type `M`.
template <class T, class Family>
using Members = DescriptionOf<T>::template Members<Family>;

/// A host struct, or a `Value`, `Ref` or other `Members` of one.
template <class X>
concept HasMembers = Struct<X> || requires { typename X::RaddleStruct; };

template <class X>
struct StructOf : std::type_identity<typename X::RaddleStruct> {};
template <Struct T>
struct StructOf<T> : std::type_identity<T> {};

template <class X>
inline constexpr bool is_tuple = false;
template <class... Xs>
inline constexpr bool is_tuple<std::tuple<Xs...>> = true;

template <class T>
inline constexpr std::size_t member_count = std::tuple_size_v<decltype(DescriptionOf<T>::pointers)>;

template <class T, std::size_t number>
using MemberType = std::remove_cvref_t<decltype(std::declval<T>().*std::get<number>(DescriptionOf<T>::pointers))>;

/// References to the members of a host struct or of a `Members`.
template <class X>
auto members_of(X& whole) {
  if constexpr (Struct<std::remove_const_t<X>>) {
    return std::apply([&](auto... pointers) { return std::tie(whole.*pointers...); },
                      DescriptionOf<std::remove_const_t<X>>::pointers);
  } else {
    return whole.raddle_members();
  }
}

/// References to the leaves of nested structs and tuples, in order.
template <class X>
auto leaves_of(X& whole) {
  [[maybe_unused]] const auto joined = [](auto&... members) { return std::tuple_cat(leaves_of(members)...); };
  if constexpr (HasMembers<std::remove_const_t<X>>) {
    return std::apply(joined, members_of(whole));
  } else if constexpr (is_tuple<std::remove_const_t<X>>) {
    return std::apply(joined, whole);
  } else {
    return std::tie(whole);
  }
}

template <class T>
using Leaves = decltype(leaves_of(std::declval<T&>()));
template <class T>
inline constexpr std::size_t leaf_count = std::tuple_size_v<Leaves<T>>;

/// Calls `visit` with an `std::integral_constant` for each leaf of `T`.
template <class T, class Visit>
void for_each_leaf(const Visit& visit) {
  [&]<std::size_t... numbers>(std::index_sequence<numbers...>) {
    (visit(std::integral_constant<std::size_t, numbers>{}), ...);
  }(std::make_index_sequence<leaf_count<T>>{});
}

/// Builds a `Family::Of<T>` leaf by leaf, in order. `make<M>` is given the matching leaf of each source.
template <class Family, class T, class Make, class... Sources>
Family::template Of<T> assemble(const Make& make, const Sources&... sources);

template <class Family, class T, std::size_t number, class Make, class... Sources>
auto assemble_member(const Make& make, const Sources&... sources) {
  return assemble<Family, MemberType<T, number>>(make, std::get<number>(members_of(sources))...);
}

template <class Family, class T, class Make, class... Sources>
Family::template Of<T> assemble(const Make& make, const Sources&... sources) {
  if constexpr (Struct<T>) {
    return [&]<std::size_t... numbers>(std::index_sequence<numbers...>) {
      using Whole = Family::template Of<T>;
      return Whole(Members<T, Family>{assemble_member<Family, T, numbers>(make, sources...)...});
    }(std::make_index_sequence<member_count<T>>{});
  } else {
    return make.template operator()<T>(sources...);
  }
}

}  // namespace raddle::embed
