// Values, locals and fields of a struct that `RADDLE_STRUCT` describes. Each has the struct's members, as values,
// references or fields of their own types.
#pragma once

#include <memory>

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
template <int rank>
struct Fields {
  template <class T>
  using Of = Field<T, rank>;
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

enum class StructLayout : std::uint8_t { array_of_structs, struct_of_arrays };

template <embed::Struct T, int rank>
class Field<T, rank> : public embed::Members<T, embed::Fields<rank>> {
  using Family = embed::Fields<rank>;
  using Members = embed::Members<T, Family>;

 public:
  static constexpr int axes = rank;
  using Indices = std::array<std::int64_t, rank>;

  Field(const Device& device, const Indices& extents, const Indices& origins = {},
        StructLayout layout = StructLayout::array_of_structs)
      : Field(allocate(device, extents, origins, layout)) {}
  explicit Field(const Device& device)
    requires(rank == 0)
      : Field(device, {}) {}
  /// From a field for each member, laid out in any way.
  explicit Field(const Members& members) : Members(members) {
    for_each_field([&](const auto& field, auto /*number*/) {
      const View& model = first_field().view();
      if (field.view().extents() == model.extents() && field.view().origins() == model.origins()) return;
      lang::fail(ErrorKind::argument, "the members of a struct field must have the same extents and origins");
    });
  }

  [[nodiscard]] std::int64_t size() const { return first_field().size(); }
  [[nodiscard]] int extent(int axis) const { return first_field().extent(axis); }
  [[nodiscard]] int origin(int axis) const { return first_field().origin(axis); }
  /// What a loop over the field visits.
  [[nodiscard]] lang::ArrayRef cells() const { return first_field().cells(); }

  Ref<T> operator[](const embed::Argument& index) const { return (*this)(index); }
  Ref<T> operator()(const embed::Where& where = embed::Where::current()) const
    requires(rank == 0)
  {
    return embed::assemble<embed::Refs, T>([&]<class M>(const Field<M, rank>& field) { return field(where); }, *this);
  }
  template <embed::AnyValue... More>
  Ref<T> operator()(const embed::Argument& first, const More&... more) const {
    return embed::assemble<embed::Refs, T>([&]<class M>(const Field<M, rank>& field) { return field(first, more...); },
                                           *this);
  }

  [[nodiscard]] T get(const Indices& indices = {}) const {
    T cell{};
    for_each_field([&](const auto& field, auto number) { leaf<number>(cell) = field.get(indices); });
    return cell;
  }
  void set(const Indices& indices, const T& cell) const {
    for_each_field([&](const auto& field, auto number) { field.set(indices, leaf<number>(cell)); });
  }
  void fill(const T& cell) const {
    for_each_field([&](const auto& field, auto number) { field.fill(leaf<number>(cell)); });
  }

  void copy_from(std::span<const T> cells) const {
    for_each_field([&]<class M>(const Field<M, rank>& field, auto number) {
      const auto column = std::make_unique<M[]>(cells.size());
      for (std::size_t k = 0; k < cells.size(); ++k) column[k] = leaf<number>(cells[k]);
      field.copy_from({column.get(), cells.size()});
    });
  }
  void copy_to(std::span<T> cells) const {
    for_each_field([&]<class M>(const Field<M, rank>& field, auto number) {
      const auto column = std::make_unique<M[]>(cells.size());
      field.copy_to({column.get(), cells.size()});
      for (std::size_t k = 0; k < cells.size(); ++k) leaf<number>(cells[k]) = column[k];
    });
  }
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<T> cells(size());
    copy_to(cells);
    return cells;
  }

 private:
  template <std::size_t number, class X>
  static auto& leaf(X& whole) {
    return std::get<number>(embed::leaves_of(whole));
  }
  [[nodiscard]] const embed::UntypedField& first_field() const { return leaf<0>(*this); }
  template <class Visit>
  void for_each_field(const Visit& visit) const {
    embed::for_each_leaf<T>([&](auto number) { visit(leaf<number>(*this), number); });
  }

  static Field allocate(const Device& device, const Indices& extents, const Indices& origins, StructLayout layout) {
    if (layout == StructLayout::struct_of_arrays) {
      return embed::assemble<Family, T>([&]<class M>() { return Field<M, rank>(device, extents, origins); });
    }
    const std::array<std::span<const std::int64_t>, 1> levels{extents};
    const std::vector<View> views = embed::interleave(device, embed::leaf_types<T>, levels, origins);
    auto next = views.begin();
    return embed::assemble<Family, T>([&]<class M>() { return Field<M, rank>(*next++); });
  }
};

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
template <Struct T, int rank>
struct Parameter<Field<T, rank>> : StructParameter<Fields<rank>, T, Field<T, rank>> {};

template <Struct T>
struct Returned<Value<T>> {
  using Host = T;
  static constexpr auto types = leaf_types<T>;

  template <class Body>
  static std::vector<lang::Expr> trace(const Body& body) {
    const Value<T> whole = body();
    return std::apply([](const auto&... leaves) { return std::vector{read(leaves)...}; }, leaves_of(whole));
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
