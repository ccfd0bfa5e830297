// Loads and stores for a gang, by the cheapest means that the offsets' pattern allows: a scalar access, a vector
// access, wide accesses and shuffles for arrays of small vectors, and as the last resort a gather or scatter.
#pragma once

#include <map>

#include "passes/cpu/lanes.h"

namespace raddle::passes {

/// The part that a group of accesses has in common. At least one lane is on.
struct GangAccess {
  ir::MemoryId memory;
  Lanes offset;
  ir::Value mask;
};

class GangMemory {
 public:
  /// Values by displacement.
  using Cells = std::map<std::int64_t, ir::Value>;

  GangMemory(ir::Builder& out, Gang& gang, bool has_fast_gather)
      : out_(out), gang_(gang), has_fast_gather_(has_fast_gather) {}

  /// Fills in the values.
  void load(const GangAccess& access, Cells& cells);
  void store(const GangAccess& access, const Cells& cells);

  /// Whether accesses with this offset are expected to go lane by lane.
  [[nodiscard]] static bool is_scattered(const Lanes& offset) {
    return !offset.first || offset.stride < 0 || offset.stride > max_interleaved_stride;
  }

 private:
  static constexpr std::int64_t max_interleaved_stride = 16;
  /// Cells in order; usually ones closer together than the stride, whose lanes therefore interleave in memory.
  using Cluster = std::vector<std::pair<std::int64_t, ir::Value>>;
  struct Chunk;

  [[nodiscard]] static std::vector<Cluster> clusters(const Cells& cells, std::int64_t stride);
  [[nodiscard]] std::vector<Chunk> chunks(const Cluster& cluster, std::int64_t stride) const;
  ir::Value chunk_mask(const Chunk& chunk, ir::Value mask);
  /// All lanes, if they are sure to be in range; otherwise the access's own mask.
  ir::Value load_mask(const GangAccess& access, ir::Value offset, std::int64_t displacement, std::int64_t length);

  ir::Values gather(const GangAccess& access, const Cluster& cells);
  /// The same, but neighbouring cells are loaded together. It takes much more code, so rare paths do without.
  ir::Values gather_quads(const GangAccess& access, const Cells& cells);
  /// Offsets at which even idle lanes can read the cells from `lowest` on; none if there is no such place.
  ir::Value harmless_offsets(const GangAccess& access, std::int64_t lowest);
  ir::Values load_cluster(const GangAccess& access, const Cluster& cluster);
  void scatter(const GangAccess& access, std::int64_t displacement, ir::Value value);
  void store_cluster(const GangAccess& access, const Cluster& cluster);

  /// The chunks that would hold these components, if they can be had with no shuffle: the components were loaded in the
  /// same order, or are one cheap op applied to such. So a copy, or `x += dt * v`, never takes its vectors apart.
  ir::Values interleaved(const ir::Values& components, int depth);

  /// A lane of one of several vectors; `source` is -1 where any value will do.
  struct Pick {
    int source = -1;
    int lane = 0;
  };
  ir::Value assemble(const ir::Values& sources, const std::vector<Pick>& picks);

  ir::Builder& out_;
  Gang& gang_;
  bool has_fast_gather_;
  /// By their components, the chunks of each cluster that was loaded with no gaps.
  std::map<std::vector<std::uint32_t>, ir::Values> loaded_chunks_;
};

}  // namespace raddle::passes
