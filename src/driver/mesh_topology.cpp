#include "driver/mesh_topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace raddle {
namespace {

/// So that every relation between two kinds can be indexed by an int.
constexpr std::int64_t max_corners = std::int64_t{1} << 29;

/// The corners of each part of an element, one part after another.
std::span<const int> corners_of_parts(int whole, int part) {
  static constexpr std::array triangle_edges{0, 1, 1, 2, 2, 0};
  static constexpr std::array tetrahedron_edges{0, 1, 0, 2, 0, 3, 1, 2, 1, 3, 2, 3};
  static constexpr std::array tetrahedron_faces{1, 2, 3, 0, 2, 3, 0, 1, 3, 0, 1, 2};
  if (whole == 2) return triangle_edges;
  return part == 1 ? tetrahedron_edges : tetrahedron_faces;
}

Relation in_rows_of(int width, std::vector<int> items) {
  std::vector<int> offsets((items.size() / width) + 1);
  for (int row = 0; row < std::ssize(offsets); ++row) offsets[row] = row * width;
  return {std::move(offsets), std::move(items)};
}

/// Of the items from `begin` on.
template <class T>
void sort_and_drop_repeats(std::vector<T>& items, int begin) {
  std::sort(items.begin() + begin, items.end());
  items.erase(std::unique(items.begin() + begin, items.end()), items.end());
}

}  // namespace

Relation group_by(std::span<const int> keys, int key_count) {
  Relation groups{std::vector<int>(key_count + 1), std::vector<int>(keys.size())};
  for (const int key : keys) ++groups.offsets[key];
  std::partial_sum(groups.offsets.begin(), groups.offsets.end(), groups.offsets.begin());
  for (int at = static_cast<int>(keys.size()) - 1; at >= 0; --at) groups.items[--groups.offsets[keys[at]]] = at;
  return groups;
}

MeshTopology::MeshTopology(std::span<const std::int64_t> corners, int corners_each,
                           std::optional<std::int64_t> vertex_count)
    : dimension_(corners_each - 1) {
  if ((corners_each != 3 && corners_each != 4) || corners.size() % corners_each != 0) {
    lang::fail(ErrorKind::argument, "each element of a mesh has 3 vertices, or each has 4");
  }
  const std::int64_t limit = vertex_count.value_or(max_corners);
  if (limit < 0 || limit > max_corners || std::ssize(corners) > max_corners) {
    lang::fail(ErrorKind::argument, fmt::format("a mesh has from 0 to {} vertices, and as many corners", max_corners));
  }
  std::vector<int> vertices(corners.size());
  for (int at = 0; at < std::ssize(corners); ++at) {
    const std::int64_t vertex = corners[at];
    const auto refuse = [&](ErrorKind kind, std::string_view fault) {
      lang::fail(kind, fmt::format("{} {} has the vertex {}{}", name(dimension_), at / corners_each, vertex, fault));
    };
    if (vertex < 0 || vertex >= limit) refuse(ErrorKind::index, fmt::format(", which is outside [0, {})", limit));
    for (int earlier = at - (at % corners_each); earlier < at; ++earlier) {
      if (corners[earlier] == vertex) refuse(ErrorKind::argument, " twice");
    }
    vertices[at] = static_cast<int>(vertex);
    vertex_count_ = std::max(vertex_count_, vertices[at] + 1);
  }
  vertex_count_ = static_cast<int>(vertex_count.value_or(vertex_count_));
  relations_[dimension_][0] = in_rows_of(corners_each, std::move(vertices));
}

std::string_view MeshTopology::name(int kind) { return std::array{"vertex", "edge", "face", "cell"}[kind]; }

int MeshTopology::part_count(int whole, int part) {
  return part == 0 ? whole + 1 : static_cast<int>(corners_of_parts(whole, part).size()) / (part + 1);
}

int MeshTopology::count(int kind) { return kind == 0 ? vertex_count_ : relation(kind, 0).size(); }

const Relation& MeshTopology::relation(int from, int to) {
  std::optional<Relation>& known = relations_[from][to];
  if (known) return *known;
  if (from == to) return known.emplace(peers_of(from));
  if (from < to) return known.emplace(wholes_of(from, to));
  return known.emplace(to == 0 ? vertices_of(from) : parts_of(from, to));
}

std::vector<MeshTopology::Key> MeshTopology::keys_of_parts(int whole, int part) {
  const Relation& vertices = relation(whole, 0);
  const std::span<const int> corners = corners_of_parts(whole, part);
  std::vector<Key> keys;
  keys.reserve(static_cast<std::size_t>(vertices.size()) * part_count(whole, part));
  for (int element = 0; element < vertices.size(); ++element) {
    const std::span<const int> own = vertices[element];
    for (std::size_t at = 0; at < corners.size(); at += part + 1) {
      Key key{own[corners[at]], own[corners[at + 1]], part == 2 ? own[corners[at + 2]] : 0};
      if (key[0] > key[1]) std::swap(key[0], key[1]);
      if (part == 2 && key[1] > key[2]) std::swap(key[1], key[2]);
      if (key[0] > key[1]) std::swap(key[0], key[1]);
      keys.push_back(key);
    }
  }
  return keys;
}

const MeshTopology::Dictionary& MeshTopology::dictionary(int kind) {
  std::optional<Dictionary>& known = dictionaries_[kind];
  if (known) return *known;
  const std::vector<Key> keys = keys_of_parts(dimension_, kind);
  std::vector<int> firsts(keys.size());
  std::ranges::transform(keys, firsts.begin(), [](const Key& key) { return key[0]; });
  const Relation by_first = group_by(firsts, vertex_count_);
  Dictionary made{{}, {0}};
  for (int vertex = 0; vertex < vertex_count_; ++vertex) {
    for (const int at : by_first[vertex]) made.keys.push_back(keys[at]);
    sort_and_drop_repeats(made.keys, made.starts.back());
    made.starts.push_back(static_cast<int>(made.keys.size()));
  }
  return known.emplace(std::move(made));
}

Relation MeshTopology::vertices_of(int kind) {
  std::vector<int> vertices;
  for (const Key& key : dictionary(kind).keys) {
    for (int corner = 0; corner <= kind; ++corner) vertices.push_back(key[corner]);
  }
  return in_rows_of(kind + 1, std::move(vertices));
}

Relation MeshTopology::parts_of(int whole, int part) {
  const auto& [keys, starts] = dictionary(part);
  std::vector<int> parts;
  for (const Key& key : keys_of_parts(whole, part)) {
    const auto found = std::lower_bound(keys.begin() + starts[key[0]], keys.begin() + starts[key[0] + 1], key);
    parts.push_back(static_cast<int>(found - keys.begin()));
  }
  return in_rows_of(part_count(whole, part), std::move(parts));
}

Relation MeshTopology::wholes_of(int part, int whole) {
  Relation wholes = group_by(relation(whole, part).items, count(part));
  const int width = part_count(whole, part);
  for (int& item : wholes.items) item /= width;
  return wholes;
}

Relation MeshTopology::peers_of(int kind) {
  const int shared = kind == 0 ? 1 : kind - 1;
  const Relation& links = relation(kind, shared);
  const Relation& linked = relation(shared, kind);
  std::int64_t pairs = 0;
  for (int link = 0; link < linked.size(); ++link) pairs += std::ssize(linked[link]) * (std::ssize(linked[link]) - 1);
  if (pairs > std::numeric_limits<int>::max()) {
    lang::fail(ErrorKind::argument,
               fmt::format("the relation of {0} to {0} has {1} pairs, and the limit is 2^31", name(kind), pairs));
  }
  Relation peers;
  for (int element = 0; element < links.size(); ++element) {
    for (const int link : links[element]) {
      std::ranges::remove_copy(linked[link], std::back_inserter(peers.items), element);
    }
    sort_and_drop_repeats(peers.items, peers.offsets.back());
    peers.offsets.push_back(static_cast<int>(peers.items.size()));
  }
  return peers;
}

}  // namespace raddle
