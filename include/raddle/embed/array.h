#pragma once

#include <utility>

#include "raddle/embed/variable.h"

namespace raddle {
namespace embed {

/// Subscripts, for a class that has `cells()`.
template <class Self, class T, int rank>
class Subscripts {
 public:
  /// A scalar index, or a vector with one for each axis.
  Ref<T> operator[](const Argument& index) const { return at({index.use()}); }

  Ref<T> operator()(const Where& where = Where::current()) const
    requires(rank == 0)
  {
    mark(where);
    return at({});
  }
  /// Several indices, which vectors may supply: `history(t, cell)`.
  template <AnyValue... More>
  Ref<T> operator()(const Argument& first, const More&... more) const {
    static_assert(sizeof...(More) < rank, "too many indices");
    return at({first.use(), read(more)...});
  }

 private:
  friend Self;
  Subscripts() = default;

  [[nodiscard]] Ref<T> at(std::initializer_list<lang::Expr> indices) const {
    return Ref<T>(Source(static_cast<const Self*>(this)->cells().at({indices.begin(), indices.size()})));
  }
};

/// Converts an index or an extent. Throws if that would drop its top half.
lang::Expr as_index(const lang::Expr& value, Scalar index_type);

}  // namespace embed

/// A kernel's parameter that takes a `Field` of any shape, or host memory. Its extents are run-time values, so one
/// compilation serves every size. `Index` is `std::int64_t` for axes of 2^31 cells or more.
template <class T, int rank = 1, class Index = int>
class Array : public embed::Subscripts<Array<T, rank, Index>, T, rank> {
 public:
  static constexpr int axes = rank;

  explicit Array(lang::ArrayRef cells) : cells_(std::move(cells)) {}

  [[nodiscard]] Value<Index> extent(int axis, const embed::Where& where = embed::Where::current()) const {
    embed::mark(where);
    return Value<Index>(embed::as_index(cells_.extent(axis), embed::type_of<Index>.scalar));
  }
  [[nodiscard]] Value<Index> size(const embed::Where& where = embed::Where::current()) const
    requires(rank == 1)
  {
    return extent(0, where);
  }
  /// `length` cells along the axis, `step` apart, from the index `start`. Every axis of a slice starts at 0.
  [[nodiscard]] Array slice(const embed::Argument& start, const embed::Argument& length, int axis = 0,
                            int step = 1) const {
    return Array(cells_.slice(start.use(), length.use(), axis, step));
  }
  /// The cells with that index along the axis, which is dropped: by default, a row.
  [[nodiscard]] Array<T, rank - 1, Index> select(const embed::Argument& index, int axis = 0) const {
    return Array<T, rank - 1, Index>(cells_.select(index.use(), axis));
  }
  [[nodiscard]] const lang::ArrayRef& cells() const { return cells_; }

 private:
  lang::ArrayRef cells_;
};

}  // namespace raddle
