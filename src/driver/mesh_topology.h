// What touches what in a mesh, in the user's numbering.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "raddle/driver/mesh.h"

namespace raddle {

/// For each key below `key_count`, the positions in `keys` that hold it, in order.
Relation group_by(std::span<const int> keys, int key_count);

/// Kinds of element are named by their dimension. Edges, and the faces of tetrahedra, have their vertices in rising
/// order, and are numbered as a dictionary would sort them.
class MeshTopology {
 public:
  static constexpr int kinds = 4;

  /// Throws if an element has a vertex that is out of range, or the same one twice.
  MeshTopology(std::span<const std::int64_t> corners, int corners_each, std::optional<std::int64_t> vertex_count);

  static std::string_view name(int kind);
  /// How many elements of the lower kind `part` make one of the kind `whole`.
  static int part_count(int whole, int part);

  [[nodiscard]] int dimension() const { return dimension_; }
  int count(int kind);
  const Relation& relation(int from, int to);

 private:
  /// Rising vertices, padded with zeros.
  using Key = std::array<int, 3>;
  /// The distinct edges or faces, and where those that start with each vertex begin.
  struct Dictionary {
    std::vector<Key> keys;
    std::vector<int> starts;
  };

  std::vector<Key> keys_of_parts(int whole, int part);
  const Dictionary& dictionary(int kind);
  Relation vertices_of(int kind);
  Relation parts_of(int whole, int part);
  Relation wholes_of(int part, int whole);
  Relation peers_of(int kind);

  int dimension_;
  int vertex_count_ = 0;
  std::array<std::optional<Dictionary>, kinds> dictionaries_;
  std::array<std::array<std::optional<Relation>, kinds>, kinds> relations_;
};

}  // namespace raddle
