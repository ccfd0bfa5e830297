// Runs the body of a loop on a gang of SIMD lanes, an iteration a lane.
//
// Uniform values stay scalar, and uniform branches and loops stay as they are. Where lanes may part, a mask says
// which are on. Pure ops ignore the mask, since they are defined on whatever an idle lane holds; only memory and the
// joins of control flow consult it. Code under a mask is skipped when no lane is on, unless it is a few pure ops. So at
// any access at least one lane is on, and a uniform load or store needs no mask at all.
#pragma once

#include <vector>

#include "passes/cpu/access_groups.h"
#include "passes/cpu/gang_atomics.h"
#include "passes/divergence.h"
#include "passes/target.h"

namespace raddle::passes {

class Vectoriser {
 public:
  /// `outer` maps the values that are defined outside the loop.
  Vectoriser(const ir::Function& source, std::span<const GangBody> bodies, int width, const Target& target,
             ir::Builder& out, ir::ValueMap outer);

  /// Emits one of the bodies for a gang, and returns its yields. Indices among the `arguments` are those of the first
  /// lane, which is on. The lanes' copies of a local array are interleaved, so it must be `width` times as long.
  ir::Values emit_gang(const GangBody& body, const ir::Values& arguments, ir::Value mask);
  /// Emits what each worker does after its last gang.
  void finish() { atomics_.flush_accumulators(); }

  /// What a gang of a body that has been emitted costs, in the op table's units.
  [[nodiscard]] double gang_cost(ir::RegionId body) const;
  /// Whether any access in such a body goes lane by lane.
  [[nodiscard]] bool goes_by_lane(ir::RegionId body) const;
  [[nodiscard]] bool goes_by_lane(const ir::Op& op) const { return lane_cost_[&op - source_.ops.data()] > 0; }

 private:
  /// The state of a loop that lanes leave at different times, and that runs until the last has.
  struct DivergentLoop {
    ir::Values carried;
    ir::Values results;  ///< Of the lanes that have left.
  };

  Lanes lanes(ir::Value old);
  /// The new values, each a vector if the matching one of `like` varies.
  ir::Values values(std::span<const ir::Value> old, std::span<const ir::Value> like);
  void bind(std::span<const ir::Value> old, std::span<const ir::Value> values);

  /// Emits a region's ops under a mask, and returns the mask left by its exits.
  ir::Value emit_region(ir::RegionId region, ir::Value mask);
  void emit(const ir::Op& op);
  void emit_if(const ir::Op& op);
  void emit_loop(const ir::Op& op);
  void emit_divergent_loop(const ir::Op& op);
  void emit_exit(const ir::Op& op);
  void leave(ir::Value condition, const ir::Values& results);
  [[nodiscard]] ir::Values loop_state() const;
  void emit_external(const ir::Op& op);
  ir::Value emit_exchange(const ir::Op& op);
  void emit_group(const AccessGroups::Group& group);
  Update update(const ir::Op& op);
  void flush_updates();

  const ir::Function& source_;
  ir::Builder& out_;
  ir::ValueMap outer_;

  Effects effects_;
  Divergence divergence_;
  AccessGroups groups_;
  Gang gang_;
  GangMemory memory_;
  GangAtomics atomics_;

  std::vector<Lanes> lanes_;
  /// For an op that goes a lane at a time, the cost of each lane over that of the scalar op; otherwise 0.
  std::vector<std::uint8_t> lane_cost_;
  GangBody body_;
  ir::Value mask_;
  const ir::Op* loop_ = nullptr;
  DivergentLoop* divergent_ = nullptr;
  /// Accumulations under the current mask, put off so that they share one loop over the lanes.
  std::vector<Update> postponed_;
};

}  // namespace raddle::passes
