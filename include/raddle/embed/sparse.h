// Sparse fields and their levels. `docs/sparse.md` has the rules.
#pragma once

#include <initializer_list>
#include <tuple>
#include <vector>

#include "raddle/driver/sparse.h"
#include "raddle/embed/control.h"
#include "raddle/embed/function.h"
#include "raddle/embed/struct_cells.h"

namespace raddle {

/// Descriptions of levels, for `sparse`. Each splits the first axes, one for each extent: see `LayoutTree`.
namespace levels {

struct Description {
  enum class Kind : std::uint8_t { dense, bitmasked, pointer, hash, dynamic };
  Kind kind = Kind::dense;
  std::vector<std::int64_t> extents;
  std::int64_t capacity = 0;
  std::int64_t chunk = 0;
};

using Extents = std::initializer_list<std::int64_t>;

inline Description dense(Extents extents) { return {Description::Kind::dense, extents}; }
inline Description bitmasked(Extents extents) { return {Description::Kind::bitmasked, extents}; }
inline Description pointer(Extents extents, std::int64_t capacity = 0) {
  return {Description::Kind::pointer, extents, capacity};
}
inline Description hash(Extents extents, std::int64_t capacity = 0) {
  return {Description::Kind::hash, extents, capacity};
}
/// Along a new axis, after those of the levels above.
inline Description dynamic(std::int64_t length, std::int64_t chunk = 0, std::int64_t capacity = 0) {
  return {Description::Kind::dynamic, {length}, capacity, chunk};
}

}  // namespace levels

namespace embed {

std::vector<View> allocate_under(const Device& device, std::span<const levels::Description> levels,
                                 std::span<const ValueType> elements, std::span<const std::int64_t> origins);
/// Throws unless it has that rank.
SparseLevel with_rank(SparseLevel level, int rank);

/// A `List` without its types.
class UntypedList {
 public:
  UntypedList(std::vector<View> fields, std::span<const lang::Expr> indices);

  [[nodiscard]] lang::Expr append(std::span<const lang::Expr> values) const;
  [[nodiscard]] lang::Expr length() const { return level_.length(indices_); }
  void clear() const { level_.deactivate(indices_); }

 private:
  std::vector<View> fields_;
  SparseLevel level_;
  std::vector<lang::Expr> indices_;  ///< From 0.
};

template <class T, int rank>
std::vector<View> views_of(const Field<T, rank>& field) {
  return std::apply([](const auto&... leaves) { return std::vector{leaves.view()...}; }, leaves_of(field));
}

}  // namespace embed

/// Fields in the last of some nested levels: `sparse<2, float, vec2>(device, {pointer({64, 64}), dense({8, 8})})`.
template <int rank, class... Ts>
std::tuple<Field<Ts, rank>...> sparse(const Device& device, const std::vector<levels::Description>& levels,
                                      const std::array<std::int64_t, rank>& origins = {}) {
  const std::vector<View> views = embed::allocate_under(device, levels, embed::leaf_types<std::tuple<Ts...>>, origins);
  auto next = views.begin();
  return {embed::assemble<embed::Fields<rank>, Ts>([&]<class M>() { return Field<M, rank>(*next++); })...};
}

/// A level of a sparse tree, which `parallel_for` can visit. Its indices start at 0. Its subscripts are for kernels, as
/// a field's are, and `on_host()` has the rest.
template <int rank>
class Level : public SparseLevel {
 public:
  static constexpr int axes = rank;

  explicit Level(SparseLevel level) : SparseLevel(embed::with_rank(std::move(level), rank)) {}
  /// Where the field is placed.
  template <class T>
  explicit Level(const Field<T, rank>& field) : SparseLevel(embed::views_of(field).front()) {}

  template <int parent_rank = rank>
  [[nodiscard]] Level<parent_rank> parent() const {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    return Level<parent_rank>(SparseLevel::parent());
  }

  template <embed::AnyValue... More>
  [[nodiscard]] Value<bool> is_active(const embed::Argument& first, const More&... more) const {
    return Value<bool>(SparseLevel::is_active(std::vector{first.use(), embed::read(more)...}));
  }
  template <embed::AnyValue... More>
  void activate(const embed::Argument& first, const More&... more) const {
    SparseLevel::activate(std::vector{first.use(), embed::read(more)...});
  }
  template <embed::AnyValue... More>
  void deactivate(const embed::Argument& first, const More&... more) const {
    SparseLevel::deactivate(std::vector{first.use(), embed::read(more)...});
  }

  /// The index here of what has that index in the field, counting from the field's origins.
  template <class T>
  [[nodiscard]] Value<vec<int, rank>> index_of(const Field<T, rank>& field, const embed::Argument& index) const {
    const View view = embed::views_of(field).front();
    std::vector<lang::Expr> origins;
    for (const std::int64_t origin : view.origins()) origins.push_back(lang::integer(Scalar::i32, origin));
    const lang::Expr from_zero = lang::apply(Opcode::sub, {index.use(), lang::compose(Shape::vector(rank), origins)});
    return Value<vec<int, rank>>(rescale_index(view.extents(), extents(), {&from_zero, 1}));
  }

  [[nodiscard]] const SparseLevel& on_host() const { return *this; }
};

/// In a kernel, one of the lists of a field in a dynamic level.
template <class T>
class List {
  using Where = embed::Where;

 public:
  /// The indices are the field's own, less that of the list's axis.
  template <int rank, embed::AnyValue... Indices>
  explicit List(const Field<T, rank>& field, const Indices&... indices)
      : list_(embed::views_of(field), std::vector<lang::Expr>{embed::read(indices)...}) {}

  /// Gives the new cell's index.
  // NOLINTNEXTLINE(modernize-use-nodiscard): often a statement.
  Value<int> append(const Value<T>& value, const Where& where = Where::current()) const {
    embed::mark(where);
    return Value<int>(list_.append(embed::read_leaves(value)));
  }
  [[nodiscard]] Value<int> length(const Where& where = Where::current()) const {
    embed::mark(where);
    return Value<int>(list_.length());
  }
  void clear(const Where& where = Where::current()) const {
    embed::mark(where);
    list_.clear();
  }

 private:
  embed::UntypedList list_;
};

/// Throughout the kernel being traced, a write to an inactive cell of the field is dropped.
template <class T, int rank>
void no_activate(const Field<T, rank>& field) {
  for (const View& view : embed::views_of(field)) no_activate(view);
}

}  // namespace raddle
