// Atomics for a gang. No SIMD instruction is atomic, so the aim is to need as few scalar ones as possible.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "passes/cpu/gang_memory.h"
#include "passes/cpu/update_queue.h"

namespace raddle::passes {

struct Update {
  ir::MemoryId memory;
  Opcode combiner = Opcode::add;
  Lanes offset;
  std::int64_t displacement = 0;
  ir::Value value;
  ir::Value expected;  ///< Of a compare-and-swap.
};

class GangAtomics {
 public:
  /// With one worker nothing needs to be atomic.
  GangAtomics(ir::Builder& out, Gang& gang, bool is_alone) : out_(out), gang_(gang), is_alone_(is_alone) {}

  /// Applies the update for each lane that is on, in turn, and returns the old values.
  ir::Value apply(const Update& update, ir::Value mask);

  /// Applies an update whose result is unused, unless it is better done lane by lane with others: then returns false.
  bool try_accumulate(const Update& update, ir::Value mask);
  void accumulate_at_one_address(const Update& update, ir::Value mask);
  void accumulate_by_lane(std::vector<Update> updates, ir::Value mask);

  /// Applies the updates that were collected in registers, or are still queued.
  void flush_accumulators();

 private:
  struct Accumulator {
    ir::MemoryId lanes;
    Update update;
  };

  /// Updates of up to four neighbouring scalars, made as one for each lane.
  struct QuadUpdate {
    Update first;
    ir::MemoryId values;
  };

  [[nodiscard]] bool is_private(ir::MemoryId memory) const { return is_alone_ || out_.function()[memory].per_worker; }
  bool try_queuing(const Update& update, ir::Value mask);
  /// Takes from `updates` those that can be made together.
  std::vector<QuadUpdate> form_quads(std::vector<Update>& updates);
  void apply_quad(const QuadUpdate& quad, ir::Value offset, ir::Value lane);
  ir::Value apply_scalar(const Update& update, ir::Value offset, ir::Value value, ir::Value expected = {});
  ir::Value reserve(const Update& update, ir::Value mask);
  void collect(const Update& update, ir::Value mask);
  ir::Value identity_of(const Update& update);

  ir::Builder& out_;
  Gang& gang_;
  bool is_alone_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::int64_t>, Accumulator> accumulators_;
  std::optional<UpdateQueue> queue_;
};

}  // namespace raddle::passes
