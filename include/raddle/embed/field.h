// Cells on a device.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "raddle/driver/derivatives.h"
#include "raddle/driver/tree.h"
#include "raddle/embed/array.h"

namespace raddle {

/// Whether a struct's members or a vector's components lie side by side, or each in an array of its own.
enum class StructLayout : std::uint8_t { array_of_structs, struct_of_arrays };

namespace embed {

/// A `Field` without its types.
class UntypedField {
 public:
  [[nodiscard]] const View& view() const { return view_; }
  /// How many cells there are in all.
  [[nodiscard]] std::int64_t size() const { return view_.cell_count(); }
  // These two throw if the answer does not fit.
  [[nodiscard]] int extent(int axis) const;
  [[nodiscard]] int origin(int axis) const;
  /// In the kernel being traced: its parameter, or else a capture.
  [[nodiscard]] lang::ArrayRef cells() const;

 protected:
  /// Throws unless the view has that element and rank.
  UntypedField(View view, const ValueType& element, int rank, std::optional<lang::ArrayRef> parameter);
  /// The view, for the host to read or write. Throws while a kernel is being traced, which is the wrong time.
  [[nodiscard]] const View& on_host() const;
  void check_count(std::size_t count) const;
  [[nodiscard]] View derivative_of(Derivative kind) const;

 private:
  View view_;
  std::optional<lang::ArrayRef> parameter_;
};

View allocate(const Device& device, const ValueType& element, std::span<const std::int64_t> extents,
              std::span<const std::int64_t> origins, StructLayout layout);
std::vector<View> interleave(const Device& device, std::span<const ValueType> elements,
                             std::span<const std::span<const std::int64_t>> levels,
                             std::span<const std::int64_t> origins);

}  // namespace embed

/// Cells that start at zero. Copies share them, and the last one frees them. A kernel may capture a field, or take it
/// as a `Field` parameter; either way its shape and layout are constants in the code. Subscripts are for kernels, and
/// `get` and `set` for the host.
template <class T, int rank = 1>
class Field : public embed::UntypedField, public embed::Subscripts<Field<T, rank>, T, rank> {
 public:
  static constexpr int axes = rank;
  using Indices = std::array<std::int64_t, rank>;

  /// Row-major. Along each axis the indices start at its origin.
  Field(const Device& device, const Indices& extents, const Indices& origins = {},
        StructLayout layout = StructLayout::array_of_structs)
      : Field(embed::allocate(device, embed::type_of<T>, extents, origins, layout)) {}
  explicit Field(const Device& device)
    requires(rank == 0)
      : Field(device, {}) {}
  /// Such as a member of a `LayoutTree`.
  explicit Field(View view, std::optional<lang::ArrayRef> parameter = {})
      : UntypedField(std::move(view), embed::type_of<T>, rank, std::move(parameter)) {}

  // In a kernel, as the members of `Array`.
  [[nodiscard]] Array<T, rank> slice(const embed::Argument& start, const embed::Argument& length, int axis = 0,
                                     int step = 1) const {
    return Array<T, rank>(cells()).slice(start, length, axis, step);
  }
  [[nodiscard]] Array<T, rank - 1> select(const embed::Argument& index, int axis = 0) const {
    return Array<T, rank>(cells()).select(index, axis);
  }
  /// A slice for the host, which shares these cells.
  [[nodiscard]] Field part(std::int64_t start, std::int64_t length, int axis = 0, std::int64_t step = 1) const {
    return Field(on_host().slice(start, length, axis, step));
  }

  /// Gives it cells for a derivative, and returns it: `auto x = Field<float>(device, {n}).with(Derivative::gradient)`.
  Field with(Derivative kind) const {  // NOLINT(modernize-use-nodiscard): also a statement.
    add_derivative(view(), kind);
    return *this;
  }
  [[nodiscard]] Field grad() const { return Field(derivative_of(Derivative::gradient)); }
  [[nodiscard]] Field dual() const { return Field(derivative_of(Derivative::dual)); }

  [[nodiscard]] T get(const Indices& indices = {}) const {
    T cell;
    on_host().read(indices, &cell);
    return cell;
  }
  void set(const Indices& indices, const T& cell) const { on_host().write(indices, &cell); }
  void fill(const T& cell) const { on_host().fill(&cell); }

  // All the cells, in row-major order whatever the layout.
  void copy_from(std::span<const T> cells) const {
    check_count(cells.size());
    on_host().copy_from(cells.data());
  }
  void copy_to(std::span<T> cells) const {
    check_count(cells.size());
    on_host().copy_to(cells.data());
  }
  /// Bytes stand for bools, which a `std::vector` would pack.
  [[nodiscard]] auto to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> cells(size());
    on_host().copy_to(cells.data());
    return cells;
  }
};

/// Fields whose cells lie side by side, as the members of an array of structs. Each level splits every axis, so
/// `{{n}}` is plain, and `{{n / 8, n / 8}, {8, 8}}` is a square of 8x8 blocks. `LayoutTree` makes any other layout.
template <class... Ts, std::size_t depth, std::size_t rank>
std::tuple<Field<Ts, rank>...> interleave(const Device& device, const std::int64_t (&levels)[depth][rank],
                                          const std::array<std::int64_t, rank>& origins = {}) {
  const std::vector<std::span<const std::int64_t>> spans(std::begin(levels), std::end(levels));
  const std::vector<View> views = embed::interleave(device, std::array{embed::type_of<Ts>...}, spans, origins);
  auto next = views.begin();
  return {Field<Ts, rank>(*next++)...};
}

}  // namespace raddle
