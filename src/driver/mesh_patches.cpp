#include "driver/mesh_patches.h"

#include <algorithm>
#include <deque>
#include <utility>

namespace raddle {
namespace {

constexpr int none = -1;

/// Elements in a row that share a vertex would each wait for the last one's update of it. Scrambling parts them, and
/// touches the same cache lines.
void scramble(std::span<int> ids, std::size_t run) {
  constexpr std::uint32_t golden_ratio = 0x9E3779B9;
  for (std::size_t start = 0; start < ids.size(); start += run) {
    std::ranges::sort(ids.subspan(start, std::min(run, ids.size() - start)), {},
                      [](int id) { return static_cast<std::uint32_t>(id) * golden_ratio; });
  }
}

}  // namespace

// A patch grows breadth first from a seed, which keeps it round. The rim that it leaves supplies later seeds, so each
// patch lies against earlier ones and fills the gaps between them.
PatchOrder order_vertices(MeshTopology& topology) {
  const Relation& elements = topology.relation(0, topology.dimension());
  const Relation& vertices = topology.relation(topology.dimension(), 0);
  const int count = elements.size();
  PatchOrder order{{}, std::vector(count, none), {}};
  std::vector<int> reached_by(count, none);
  std::deque<int> rim;
  std::deque<int> seeds;
  int unvisited = 0;
  const auto next_vertex = [&] {
    for (std::deque<int>* queue : {&rim, &seeds}) {
      while (!queue->empty()) {
        const int vertex = queue->front();
        queue->pop_front();
        if (order.slots[vertex] == none) return vertex;
      }
    }
    while (order.slots[unvisited] != none) ++unvisited;
    return unvisited;
  };
  for (int slot = 0; slot < count; ++slot) {
    if (slot % vertices_in_patch == 0) {
      order.patch_offsets.push_back(slot);
      seeds.insert(seeds.end(), rim.begin(), rim.end());
      rim.clear();
    }
    const int vertex = next_vertex();
    const int patch = slot / vertices_in_patch;
    order.slots[vertex] = slot;
    order.ids.push_back(vertex);
    for (const int element : elements[vertex]) {
      for (const int other : vertices[element]) {
        if (order.slots[other] == none && std::exchange(reached_by[other], patch) != patch) rim.push_back(other);
      }
    }
  }
  order.patch_offsets.push_back(count);
  return order;
}

PatchOrder order_after(const PatchOrder& vertex_order, const Relation& vertices, bool is_for_gpu) {
  const int vertex_count = static_cast<int>(vertex_order.ids.size());
  std::vector<int> earliest(vertices.size(), vertex_count);
  for (int id = 0; id < vertices.size(); ++id) {
    for (const int vertex : vertices[id]) earliest[id] = std::min(earliest[id], vertex_order.slots[vertex]);
  }
  Relation groups = group_by(earliest, vertex_count);
  PatchOrder order{std::move(groups.items), std::vector<int>(vertices.size()), {}};
  for (const int first_vertex : vertex_order.patch_offsets) order.patch_offsets.push_back(groups.offsets[first_vertex]);
  for (std::size_t patch = 1; patch < order.patch_offsets.size(); ++patch) {
    const std::span ids(order.ids.data() + order.patch_offsets[patch - 1],
                        order.ids.data() + order.patch_offsets[patch]);
    // A GPU has hundreds of a patch's elements under way at once.
    scramble(ids, is_for_gpu ? ids.size() : 256);
  }
  for (int slot = 0; slot < vertices.size(); ++slot) order.slots[order.ids[slot]] = slot;
  return order;
}

}  // namespace raddle
