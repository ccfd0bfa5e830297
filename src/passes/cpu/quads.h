// When each lane touches a few neighbouring scalars at an address of its own, as with the vectors of a gathered cell,
// one short vector access for each lane and a transposition cost less than a gather or a scalar access for each scalar.
#pragma once

#include <array>
#include <cstdint>

#include "ir/builder.h"

namespace raddle::passes {

inline constexpr int quad_size = 4;
using Quad = std::array<ir::Value, quad_size>;

/// Transposes each 4x4 block of four vectors, which hardware does within 128-bit lanes. Before, vector k holds
/// component k of every lane; after, it holds the quads of lanes k, k + 4, k + 8... It is its own inverse.
Quad transpose_blocks(ir::Builder& out, const Quad& vectors);

/// The four components across the lanes, from each lane's quad.
Quad components_of(ir::Builder& out, const ir::Values& quads);

}  // namespace raddle::passes
