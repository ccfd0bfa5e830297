// Which iterations each block of threads takes, and which box of each array it keeps in shared memory. A box is only a
// guess at what the block will touch, so no choice made here can change a result.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/function.h"
#include "passes/remarks.h"
#include "raddle/core/capabilities.h"

namespace raddle::passes {

/// How a mesh's elements of one kind are cut into patches.
struct Patches {
  ir::MemoryId offsets;  ///< Where each starts, and where the last ends.
  std::int64_t count = 0;
  std::int64_t longest = 0;
};

/// What the user asked of one parallel loop, and what its mesh tells.
struct StagingHints {
  std::map<std::uint32_t, std::optional<Patches>> arrays;  ///< By memory.
  std::optional<Patches> patches;                          ///< Of the loop's own range.
  /// By memory, the tables that the loop takes vertices from. What it scatters to those is staged without asking.
  std::map<std::uint32_t, Patches> vertex_tables;
};

/// What the IR of a trace does not say about its memories.
struct StagingFacts {
  Capabilities device;
  std::function<bool(ir::MemoryId, ir::MemoryId)> may_overlap;
  std::set<std::uint32_t> sparse;
  /// For each mark of a loop over a sparse level, the extents of the cells that share a parent.
  std::map<std::uint32_t, std::vector<std::int64_t>> groups;
};

/// An index, as far as it can be told: `offsets`, plus perhaps the loop's own index, plus perhaps something unknown.
struct Reach {
  ir::Interval offsets{0, 0};
  bool follows_loop = false;
  bool is_vague = false;

  static Reach of(const ir::Function& function, const ir::Op& loop, const ir::Op& access, std::size_t axis);
};

struct Box {
  /// It starts at `low`, plus what its anchor says.
  struct Axis {
    enum class Anchor : std::uint8_t { none, tile, patch };
    Anchor anchor = Anchor::none;
    std::int64_t low = 0;
    std::int64_t extent = 1;
    std::int64_t scale = 1;  ///< The array's cells for each of the tile's.

    [[nodiscard]] bool is_sure_to_hold(const Reach& reach) const;
  };

  ir::MemoryId memory;
  std::optional<Opcode> combiner;  ///< Of its updates. If there is none, it is only read.
  bool marks_updates = false;      ///< Whether an update that changes nothing must still be made.
  std::vector<Axis> axes;
  ir::MemoryId patch_offsets;
  std::int64_t size = 1;
};

struct StagingPlan {
  /// A block takes a patch, or else a tile with these extents, which in a loop over a sparse level is a group.
  std::optional<Patches> patches;
  std::vector<std::int64_t> tile;
  ir::MemoryId visit;  ///< The mark of a loop over a sparse level.
  int threads = 1;
  std::vector<Box> boxes;
};

/// Says in `refusals` why an array that the loop uses has no box.
StagingPlan plan_staging(const ir::Function& function, const ir::Op& loop, const StagingHints& hints,
                         const StagingFacts& facts, Remarks& refusals);

}  // namespace raddle::passes
