// Meshes of triangles or tetrahedra, as the host and the kernel being traced see them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "raddle/driver/device.h"
#include "raddle/lang/place.h"

namespace raddle {

/// Each has its dimension as its value.
enum class ElementKind : std::uint8_t { vertex, edge, face, cell };

/// A list of neighbours for each element, one list after another.
struct Relation {
  std::vector<int> offsets{0};  ///< Where each list starts, and where the last ends.
  std::vector<int> items;

  [[nodiscard]] int size() const { return static_cast<int>(offsets.size()) - 1; }
  [[nodiscard]] std::span<const int> operator[](int element) const {
    return {items.data() + offsets[element], items.data() + offsets[element + 1]};
  }
};

struct MeshState;

/// All of a mesh's elements of one kind. An element's *id* is the user's number for it. Its *slot* is where it lies
/// once they are reordered into patches, and is what kernels work with. Every table is built when first needed.
class Elements {
 public:
  [[nodiscard]] ElementKind kind() const { return kind_; }
  [[nodiscard]] const Device& device() const;
  [[nodiscard]] int size() const;
  /// Their neighbours of that kind, all by id.
  [[nodiscard]] const Relation& relation(ElementKind to) const;
  /// How many such neighbours each has, if they are its own parts, as a triangle's edges are.
  [[nodiscard]] std::optional<int> fixed_count(ElementKind to) const;
  /// Those of that kind in the same mesh. Throws for the cells of a mesh of triangles.
  [[nodiscard]] Elements sibling(ElementKind kind) const;

  /// The id in each slot.
  [[nodiscard]] std::span<const int> ids() const;
  /// The slot of each id.
  [[nodiscard]] std::span<const int> slots() const;
  /// Throws if there is no such element.
  [[nodiscard]] int slot_of(std::int64_t id) const;
  /// The first slot of each patch, and then `size()`.
  [[nodiscard]] std::span<const int> patch_offsets() const;

  // In the kernel being traced.
  [[nodiscard]] lang::Expr id_of(const lang::Expr& slot) const;
  [[nodiscard]] lang::Expr slot_of(const lang::Expr& id) const;
  [[nodiscard]] lang::Expr patch_of(const lang::Expr& slot) const;
  [[nodiscard]] lang::Expr patch_offset(const lang::Expr& patch) const;
  [[nodiscard]] lang::Expr neighbour_count(const lang::Expr& slot, ElementKind to) const;
  /// The neighbour's slot.
  [[nodiscard]] lang::Expr neighbour(const lang::Expr& slot, ElementKind to, const lang::Expr& number) const;
  /// `block_local`, for an array that is indexed by their slots.
  void stage(const lang::ArrayRef& by_slot) const;
  /// Says that the parallel loop which has just begun is over their slots, so that staging can go by patches.
  void note_loop() const;

  bool operator==(const Elements&) const = default;

 private:
  friend class Mesh;
  Elements(std::shared_ptr<MeshState> mesh, ElementKind kind);

  std::shared_ptr<MeshState> mesh_;
  ElementKind kind_;
};

/// Which vertices make each triangle or tetrahedron. It never changes, and copies share it.
class Mesh {
 public:
  /// `corners` has 3 or 4 vertices for each element. Unless `vertex_count` is given, the highest is the last.
  Mesh(const Device& device, std::span<const std::int64_t> corners, int corners_each,
       std::optional<std::int64_t> vertex_count = {});
  Mesh(const Device& device, std::span<const std::array<int, 3>> triangles,
       std::optional<std::int64_t> vertex_count = {});
  Mesh(const Device& device, std::span<const std::array<int, 4>> tetrahedra,
       std::optional<std::int64_t> vertex_count = {});

  /// Throws for the cells of a mesh of triangles.
  [[nodiscard]] Elements elements(ElementKind kind) const { return {state_, kind}; }
  [[nodiscard]] Elements verts() const { return elements(ElementKind::vertex); }
  [[nodiscard]] Elements edges() const { return elements(ElementKind::edge); }
  [[nodiscard]] Elements faces() const { return elements(ElementKind::face); }
  [[nodiscard]] Elements cells() const { return elements(ElementKind::cell); }

 private:
  std::shared_ptr<MeshState> state_;
};

}  // namespace raddle
