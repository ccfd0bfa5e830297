// Fields and arrays of structs. Each has the struct's members, as fields or arrays of their own types.
#pragma once

#include <memory>
#include <optional>

#include "raddle/embed/struct.h"

namespace raddle {
namespace embed {

template <int rank>
struct Fields {
  template <class T>
  using Of = Field<T, rank>;
};
template <int rank, class Index = int>
struct Arrays {
  template <class T>
  using Of = Array<T, rank, Index>;
};

template <class T, class Family, int rank>
struct StructCells : Members<T, Family> {
  static constexpr int axes = rank;

  /// What a loop visits.
  [[nodiscard]] lang::ArrayRef cells() const { return std::get<0>(leaves_of(*this)).cells(); }

  Ref<T> operator[](const Argument& index) const { return (*this)(index); }
  Ref<T> operator()(const Where& where = Where::current()) const
    requires(rank == 0)
  {
    return assemble<Refs, T>([&]<class M>(const auto& member) { return member(where); }, *this);
  }
  template <AnyValue... More>
  Ref<T> operator()(const Argument& first, const More&... more) const {
    return assemble<Refs, T>([&]<class M>(const auto& member) { return member(first, more...); }, *this);
  }
};

/// In the kernel being traced.
template <class T, class Family, int rank>
Array<T, rank> as_array(const StructCells<T, Family, rank>& structs, std::optional<Bounds> bounds = {}) {
  const auto convert = [&]<class M>(const auto& member) {
    return Array<M, rank>(bounds ? member.cells().with(*bounds) : member.cells());
  };
  return assemble<Arrays<rank>, T>(convert, structs);
}

}  // namespace embed

template <embed::Struct T, int rank, class Index>
class Array<T, rank, Index> : public embed::StructCells<T, embed::Arrays<rank, Index>, rank> {
  using Family = embed::Arrays<rank, Index>;
  using Where = embed::Where;

 public:
  explicit Array(const embed::Members<T, Family>& members) : embed::StructCells<T, Family, rank>{members} {}

  [[nodiscard]] Value<Index> extent(int axis, const Where& where = Where::current()) const {
    return std::get<0>(embed::leaves_of(*this)).extent(axis, where);
  }
  [[nodiscard]] Value<Index> size(const Where& where = Where::current()) const
    requires(rank == 1)
  {
    return extent(0, where);
  }
  [[nodiscard]] Array slice(const embed::Argument& start, const embed::Argument& length, int axis = 0,
                            int step = 1) const {
    const auto cut = [&]<class M>(const auto& member) { return member.slice(start, length, axis, step); };
    return embed::assemble<Family, T>(cut, *this);
  }
  [[nodiscard]] Array<T, rank - 1, Index> select(const embed::Argument& index, int axis = 0) const {
    const auto cut = [&]<class M>(const auto& member) { return member.select(index, axis); };
    return embed::assemble<embed::Arrays<rank - 1, Index>, T>(cut, *this);
  }
};

template <embed::Struct T, int rank>
class Field<T, rank> : public embed::StructCells<T, embed::Fields<rank>, rank> {
  using Family = embed::Fields<rank>;
  using Members = embed::Members<T, Family>;

 public:
  using Indices = std::array<std::int64_t, rank>;

  Field(const Device& device, const Indices& extents, const Indices& origins = {},
        StructLayout layout = StructLayout::array_of_structs)
      : Field(allocate(device, extents, origins, layout)) {}
  explicit Field(const Device& device)
    requires(rank == 0)
      : Field(device, {}) {}
  /// From a field for each member, laid out in any way.
  explicit Field(const Members& members) : embed::StructCells<T, Family, rank>{members} {
    for_each_field([&](const auto& field, auto /*number*/) {
      const View& model = first_field().view();
      if (field.view().extents() == model.extents() && field.view().origins() == model.origins()) return;
      lang::fail(ErrorKind::argument, "the members of a struct field must have the same extents and origins");
    });
  }

  [[nodiscard]] const embed::UntypedField& first_field() const { return leaf<0>(*this); }
  [[nodiscard]] std::int64_t size() const { return first_field().size(); }
  [[nodiscard]] int extent(int axis) const { return first_field().extent(axis); }
  [[nodiscard]] int origin(int axis) const { return first_field().origin(axis); }

  // In a kernel, as the members of `Array`.
  [[nodiscard]] Array<T, rank> slice(const embed::Argument& start, const embed::Argument& length, int axis = 0,
                                     int step = 1) const {
    return embed::as_array(*this).slice(start, length, axis, step);
  }
  [[nodiscard]] Array<T, rank - 1> select(const embed::Argument& index, int axis = 0) const {
    return embed::as_array(*this).select(index, axis);
  }
  /// A slice for the host, which shares these cells.
  [[nodiscard]] Field part(std::int64_t start, std::int64_t length, int axis = 0, std::int64_t step = 1) const {
    return embed::assemble<Family, T>([&]<class M>(const auto& field) { return field.part(start, length, axis, step); },
                                      *this);
  }

  /// Gives each member that holds floats cells for a derivative, which is then `field.member.grad()`.
  Field with(Derivative kind) const {  // NOLINT(modernize-use-nodiscard): also a statement.
    for_each_field([&](const auto& field, auto /*number*/) {
      if (is_float(field.view().element_type().scalar)) field.with(kind);
    });
    return *this;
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

/// `with` for structs.
template <class T, class Family, int rank>
Array<T, rank> with(Bounds bounds, const embed::StructCells<T, Family, rank>& structs,
                    const embed::Where& where = embed::Where::current()) {
  embed::mark(where);
  return embed::as_array(structs, bounds);
}

namespace embed {

template <int rank>
struct ArrayArguments {
  template <class T>
  using Of = ArrayArgument<T, rank>;
};

template <Struct T, int rank>
struct ArrayArgument<T, rank> : Members<T, ArrayArguments<rank>> {
  using Family = ArrayArguments<rank>;

  explicit ArrayArgument(const Members<T, Family>& members) : Members<T, Family>(members) {}
  ArrayArgument(const Field<T, rank>& field)
      : ArrayArgument(assemble<Family, T>([]<class M>(const auto& member) { return member.view(); }, field)) {}
  /// A `std::vector`, `std::array` or `std::span`, borrowed until the launch returns.
  template <class Cells>
    requires(rank == 1) && std::is_constructible_v<std::span<const T>, Cells&>
  ArrayArgument(Cells&& cells)  // NOLINT(bugprone-forwarding-reference-overload): the constraint excludes copies.
      : ArrayArgument(borrowed(std::span<const T>(cells), std::is_constructible_v<std::span<T>, Cells&>)) {}

 private:
  static ArrayArgument borrowed(std::span<const T> cells, bool writable) {
    const T spare{};
    const auto column = [&]<class M>(const M& member) {
      return borrow(&member, type_of<M>, cells.size(), writable, sizeof(T));
    };
    return assemble<Family, T>(column, cells.empty() ? spare : cells.front());
  }
};

template <Struct T, int rank>
struct Parameter<Field<T, rank>> : StructParameter<Fields<rank>, T, Field<T, rank>> {};
template <Struct T, int rank, class Index>
struct Parameter<Array<T, rank, Index>> : StructParameter<Arrays<rank, Index>, T, ArrayArgument<T, rank>> {};

}  // namespace embed
}  // namespace raddle
