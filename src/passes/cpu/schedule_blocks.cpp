#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "ir/rewriter.h"
#include "passes/blocks/block_ops.h"
#include "passes/cost.h"
#include "passes/cpu/blocks.h"
#include "passes/cpu/vectoriser.h"
#include "passes/cpu/worker_loop.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

class BlockScheduler : public Rewriter {
 public:
  BlockScheduler(const SplitBlocks& split, const Target& target) : Rewriter(split.task) {
    const Holders holds_members(source, has_members);
    std::map<int, std::vector<GangBody>> bodies;
    for (const RegionId body : split.thread_loops) {
      const int usual = obstacle_to_lanes(source, body).empty() ? std::max(target.vector_bytes / 4, 1) : 1;
      const int width = holds_members(body) ? target.device.subgroup_size : usual;
      widths_[body.index] = width;
      if (width == 1) continue;
      bodies[width].push_back({body, 0});
      make_room_for_lanes(body, width);
    }
    for (const auto& [width, all] : bodies) {
      vectorisers_.try_emplace(width, source, all, width, target, out, [this](Value old) { return map(old); });
    }
  }

 private:
  void make_room_for_lanes(RegionId body, int width) {
    std::set<std::uint32_t> locals;
    source.walk(body, [&](const Op& op) {
      if (op.memory && source[op.memory].space == Space::local) locals.insert(op.memory.index);
    });
    for (const std::uint32_t index : locals) out.function().memories[index].layout.axes[0].digits[0].extent *= width;
  }

  void rewrite(const Op& op) override {
    if (op.code == parallel) return rewrite_blocks(op);
    const auto found = op.code == for_ ? widths_.find(op.regions[0].index) : widths_.end();
    if (found != widths_.end() && found->second > 1) return emit_gangs(op, found->second);
    copy(op);
  }

  void rewrite_blocks(const Op& loop) {
    const Values& arguments = source[loop.regions[0]].arguments;
    emit_worker_loop(out, map(source.operands(loop)), {.lane_axis = arguments.size() - 1},
                     estimate_cost(source, loop.regions[0]), [&](const Values& indices, Value /*mask*/) {
                       bind(arguments, indices);
                       rewrite_ops(loop.regions[0]);
                     });
  }

  /// A block is whole subgroups, so no gang is short.
  void emit_gangs(const Op& threads, int width) {
    const Values bounds = map(source.operands(threads));
    out.for_(bounds[0], out.apply(div, bounds[1], width), [&](Value gang) {
      vectorisers_.at(width).emit_gang({threads.regions[0], 0}, {out.apply(mul, gang, width)},
                                       out.boolean(true, width));
    });
  }

  std::map<std::uint32_t, int> widths_;  ///< By the region of a loop over threads.
  std::map<int, Vectoriser> vectorisers_;
};

}  // namespace

Task schedule_cpu_blocks(const Function& task, const Target& target) {
  const Op& loop = *block_loop(task);
  const LoopHints hints = LoopHints::unpack(loop.immediate);
  const SplitBlocks split = split_at_barriers(task);
  Function function = BlockScheduler(split, target).run();
  for (Memory& memory : function.memories) {
    if (memory.space == Space::shared) memory.space = Space::local;
  }
  const Remark remark{loop.location, fmt::format("blocks of {} threads, each run as {} loops over them",
                                                 hints.block_size, split.thread_loops.size())};
  return {std::move(function), {.parallel = true, .max_threads = hints.max_threads}, {remark}};
}

}  // namespace raddle::passes
