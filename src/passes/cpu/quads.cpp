#include "passes/cpu/quads.h"

#include <numeric>

namespace raddle::passes {
namespace {

using namespace ir;

/// In every block of four lanes: 0 to 3 are those of `a`, and 4 to 7 those of `b`.
Value shuffle_blocks(Builder& out, Value a, Value b, const std::array<int, quad_size>& picks) {
  const int width = out.type(a).lanes;
  std::vector<int> pattern(width);
  for (int lane = 0; lane < width; ++lane) {
    const int pick = picks[lane % quad_size];
    pattern[lane] = (lane - (lane % quad_size)) + (pick % quad_size) + (pick < quad_size ? 0 : width);
  }
  return out.shuffle(a, b, std::move(pattern));
}

/// There are a power of two of them.
Value concatenate(Builder& out, std::span<const Value> parts) {
  if (parts.size() == 1) return parts[0];
  const Value front = concatenate(out, parts.first(parts.size() / 2));
  const Value back = concatenate(out, parts.last(parts.size() / 2));
  std::vector<int> both(std::size_t{2} * out.type(front).lanes);
  std::iota(both.begin(), both.end(), 0);
  return out.shuffle(front, back, std::move(both));
}

}  // namespace

Quad transpose_blocks(Builder& out, const Quad& vectors) {
  Quad result;
  for (const int half : {0, 2}) {
    const Value upper = shuffle_blocks(out, vectors[0], vectors[1], {half, half + 4, half + 1, half + 5});
    const Value lower = shuffle_blocks(out, vectors[2], vectors[3], {half, half + 4, half + 1, half + 5});
    result[half] = shuffle_blocks(out, upper, lower, {0, 1, 4, 5});
    result[half + 1] = shuffle_blocks(out, upper, lower, {2, 3, 6, 7});
  }
  return result;
}

Quad components_of(Builder& out, const Values& quads) {
  Quad blocks;
  for (std::size_t k = 0; k < quad_size; ++k) {
    Values parts;
    for (std::size_t lane = k; lane < quads.size(); lane += quad_size) parts.push_back(quads[lane]);
    blocks[k] = concatenate(out, parts);
  }
  return transpose_blocks(out, blocks);
}

}  // namespace raddle::passes
