// A grid split over ranks, and fields that each hold one rank's block of it with a halo round that.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "raddle/distributed/ranks.h"
#include "raddle/embed/field.h"

namespace raddle {

/// Along each axis, the indices from `begin` up to, and short of, `end`.
struct Box {
  std::vector<std::int64_t> begin;
  std::vector<std::int64_t> end;

  [[nodiscard]] std::vector<std::int64_t> extents() const;
  [[nodiscard]] std::int64_t cell_count() const;
  bool operator==(const Box&) const = default;
};

/// A box's bounds as a kernel's arguments: `step(from, to, corner<2>(box.begin), corner<2>(box.end))`.
template <int rank>
vec<int, rank> corner(const std::vector<std::int64_t>& indices) {
  vec<int, rank> narrow{};
  for (int axis = 0; axis < rank; ++axis) narrow[axis] = static_cast<int>(indices.at(axis));
  return narrow;
}

/// Each has one item for all axes, or one for each.
struct DomainOptions {
  std::vector<bool> periodic = {false};
  /// How many ranks lie along the axis. Those left at 0 are chosen to make the halos small.
  std::vector<int> blocks = {0};
};

/// Whether a halo's edges and corners are filled too. A stencil that reaches along one axis at a time needs only faces.
enum class Halo : std::uint8_t { whole, faces };

/// A field of a domain, typed or not.
struct SplitCells {
  SplitCells(View view) : view(std::move(view)) {}
  SplitCells(const embed::UntypedField& field) : view(field.view()) {}
  View view;
};

/// Halos on their way. Until `finish`, kernels may read the fields for the cells of `interior`.
class Exchange {
 public:
  /// Those of this rank's cells that are a halo's width from anything still to come. It may be empty.
  [[nodiscard]] const Box& interior() const;
  /// The rest of its cells, in boxes that are not empty.
  [[nodiscard]] const std::vector<Box>& rim() const;
  /// Waits for the neighbours, and fills the halos with what their cells held at the start.
  void finish() const;

  struct State;
  explicit Exchange(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<State> state_;
};

/// Blocks go to the ranks in row-major order. A field of the domain is an ordinary field whose indices are the global
/// ones. Making a domain is collective, and so is every call from `with_halo` on.
class Domain {
 public:
  Domain(const Ranks& ranks, const std::vector<std::int64_t>& extents, const DomainOptions& options = {});

  [[nodiscard]] const Ranks& ranks() const;
  [[nodiscard]] const std::vector<std::int64_t>& extents() const;
  [[nodiscard]] std::int64_t cell_count() const;
  [[nodiscard]] const std::vector<int>& blocks() const;
  /// This rank's cells.
  [[nodiscard]] Box owned() const;
  [[nodiscard]] Box owned_by(int rank) const;

  /// The cells that a field needs, for one width or a width for each axis. The ranks must agree on `element`.
  [[nodiscard]] Box with_halo(const std::vector<std::int64_t>& halo, std::string_view element) const;
  [[nodiscard]] View allocate(const Device& device, const ValueType& element, const std::vector<std::int64_t>& halo,
                              StructLayout layout = StructLayout::array_of_structs) const;
  template <class T, int rank>
  [[nodiscard]] Field<T, rank> field(const Device& device, const std::vector<std::int64_t>& halo = {1},
                                     StructLayout layout = StructLayout::array_of_structs) const {
    return Field<T, rank>(allocate(device, embed::type_of<T>, halo, layout));
  }

  /// Sends each neighbour one message, for all the fields. Past an edge that is not periodic, the cells belong to the
  /// block that they touch, which sets them as it likes.
  [[nodiscard]] Exchange start_exchange(const std::vector<SplitCells>& fields, Halo part = Halo::whole) const;
  void exchange(const std::vector<SplitCells>& fields, Halo part = Halo::whole) const;
  /// Exchanges, and calls `work` with boxes that cover this rank's cells once: the interior while the halos travel.
  void overlap(const std::vector<SplitCells>& fields, const std::function<void(const Box&)>& work,
               Halo part = Halo::whole) const;

  /// Each component of all the domain's cells combined, as by `reduce_cells`. Every rank gets the same bits.
  [[nodiscard]] std::vector<Bits> reduce(const View& field, Opcode combiner = Opcode::add) const;
  template <class T, int rank>
  [[nodiscard]] T reduce(const Field<T, rank>& field, Opcode combiner = Opcode::add) const {
    return embed::from_components<T>(reduce(field.view(), combiner));
  }

  // All the domain's cells, packed in row-major order, to or from the root. Other ranks' `cells` are ignored.
  void gather(const View& field, std::span<std::byte> cells, int root = 0) const;
  void scatter(const View& field, std::span<const std::byte> cells, int root = 0) const;
  /// Empty but on the root. Bytes stand for bools.
  template <class T, int rank>
  [[nodiscard]] auto gather(const Field<T, rank>& field, int root = 0) const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> cells(
        ranks().rank() == root ? cell_count() : 0);
    gather(field.view(), std::as_writable_bytes(std::span(cells)), root);
    return cells;
  }
  template <class T, int rank>
  void scatter(const Field<T, rank>& field, std::span<const std::type_identity_t<T>> cells, int root = 0) const {
    scatter(field.view(), std::as_bytes(cells), root);
  }

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace raddle
