// An order of a mesh's elements in which neighbours lie close together, found from the topology alone.
#pragma once

#include "driver/mesh_topology.h"

namespace raddle {

/// Every patch but the last has this many vertices. Any other element is in the first patch that has one of its own.
inline constexpr int vertices_in_patch = 256;

struct PatchOrder {
  std::vector<int> ids;
  std::vector<int> slots;
  std::vector<int> patch_offsets;
};

PatchOrder order_vertices(MeshTopology& topology);
/// Orders edges, faces or cells roughly by the earliest of their vertices.
PatchOrder order_after(const PatchOrder& vertex_order, const Relation& vertices, bool is_for_gpu);

}  // namespace raddle
