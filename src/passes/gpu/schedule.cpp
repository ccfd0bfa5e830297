// Tiles of iterations are dealt to threads round the grid. The rest is choosing, for each loop, among the ways of
// making better use of memory: accumulators, staging through shared memory, and running iterations in lockstep.
#include "passes/gpu/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "passes/divergence.h"
#include "passes/effects.h"
#include "passes/gpu/accumulators.h"
#include "passes/gpu/atomic_staging.h"
#include "passes/gpu/grid_formula.h"
#include "passes/gpu/lockstep.h"
#include "passes/gpu/shared_barrier.h"
#include "passes/gpu/spill_locals.h"
#include "passes/gpu/store_staging.h"
#include "passes/gpu/tiles.h"
#include "passes/gpu/widen_walks.h"

namespace raddle::passes {
namespace {

using namespace ir;
using runtime::LaunchShape;

/// A thread's counter may pass the count by this much, so 32 bits serve counts up to 2^31.
static_assert(max_lockstep * LaunchShape::max_grid_threads <= std::int64_t{1} << 31);

/// Shorter loops take about as long as their launch, however they use memory.
constexpr std::int64_t iterations_that_fill_a_gpu = 1 << 18;
/// If each has several independent chains of arithmetic.
constexpr std::int64_t threads_that_keep_a_gpu_busy = 1 << 16;

/// Whether neighbours wait for each other at the end of an inner loop, as the pixels of a fractal or of a ray cast do.
/// Atomics are left in the order in which they coalesce.
bool ends_unevenly(const Function& task, const Op& loop) {
  const Region& body = task[loop.regions[0]];
  const std::array gang{GangBody{loop.regions[0], body.arguments.size() - 1}};
  const Divergence divergence(task, gang);
  bool is_uneven = false;
  bool needs_order = false;
  task.walk(loop.regions[0], [&](const Op& op) {
    is_uneven |= op.is_loop() && divergence.diverges(op);
    needs_order |= op.code == Opcode::atomic || needs_own_thread(task, op);
  });
  return is_uneven && !needs_order;
}

class Scheduler : public LockstepRewriter {
 public:
  Scheduler(const Function& task, const Target& target) : LockstepRewriter(task), target_(target) {}

  Task schedule() {
    Function function = run();
    return {std::move(function), std::move(shape_), std::move(remarks_)};
  }

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::parallel) return distribute(op);
    if (atomics_ && atomics_->holds(op)) return atomics_->add(op, operand(op, 0), operand(op, 1));
    if (op.code == Opcode::accumulate) return accumulators_->add(op, operand(op, 0), operand(op, 1));
    if (stores_ && stores_->holds(op)) return stores_->store(op, operand(op, 0), operand(op, 1));
    copy(op);
  }

  Value operand(const Op& op, std::uint32_t number) { return map(source.operand(op, number)); }

  void distribute(const Op& loop) {
    tiles_.emplace(out, map(source.operands(loop)));
    if (out.range(tiles_->count()).high <= 0) return;
    const int width = plan(loop);
    const bool is_staged = stores_ || !atomics_->empty();
    if (!is_staged && tiles_->can_form_patches() && ends_unevenly(source, loop)) tiles_->form_patches();
    explain(loop, width);

    const Value count = tiles_->count();
    const std::int64_t most = out.range(count).high;
    shape_.iterations = grid_formula(out.function(), count);
    const Scalar counter = most <= std::int64_t{1} << 31 ? Scalar::u32 : Scalar::u64;
    const auto special = [&](Opcode code) { return out.convert(out.pure(code, Scalar::i32), counter); };
    end_ = out.convert(count, counter);
    stride_ = out.apply(Opcode::mul, special(Opcode::block_count), shape_.block_size);
    const Value block_start = out.apply(Opcode::mul, special(Opcode::block_index), shape_.block_size);
    const Value thread = special(Opcode::thread_index);
    const Value first = out.apply(Opcode::add, {block_start, thread});
    const bool has_thread_for_each = out.function().constant(count) && most <= LaunchShape::max_grid_threads / 2 &&
                                     !shape_.resident && shape_.iterations_per_thread == 1 &&
                                     !must_spill_locals(source, target_);
    const auto run_all = [&](const Values& numbers) { run_tiles(loop, numbers); };
    const auto run_block = [&](const Values& start) { run_staged(loop, start[0], thread); };

    accumulators_->start(shape_.block_size);
    if (has_thread_for_each) {
      if (stores_) {
        run_block({block_start});
      } else {
        out.if_(out.apply(Opcode::lt, {first, end_}), [&] { run_all({first}); });
      }
    } else if (stores_) {
      stride_over(block_start, 1, [&](const Values& start) {
        run_block(start);
        emit_shared_barrier(out);
      });
    } else {
      // A thread may also have several iterations that it runs in turn, or one tile that is several.
      const int together = std::min(width, shape_.iterations_per_thread);
      stride_over(together > 1 ? stride_over(first, together, run_all) : first, 1, run_all);
    }
    out.location = loop.location;
    accumulators_->flush([&](Value old) { return map(old); });
  }

  /// Returns how many iterations run in lockstep.
  int plan(const Op& loop) {
    const Interval count = out.range(tiles_->count());
    const LoopHints hints = LoopHints::unpack(loop.immediate);
    accumulators_.emplace(source, loop, target_, count.high, out);
    shape_ = {.parallel = true, .resident = !accumulators_->empty()};
    shape_.block_size = block_size(hints, false);

    // The accumulators may take half of the shared memory, and each kind of staging a quarter.
    const std::int64_t bytes_per_thread = target_.staging_bytes() / 4 / shape_.block_size;
    const bool may_swap = AtomicStaging::suits(source, loop, target_.device);
    const auto is_candidate = [&](const Op& op) { return may_swap && !accumulators_->holds(op); };
    atomics_.emplace(source, loop, bytes_per_thread, target_.device.subgroup_size, is_candidate, out);
    atomics_->start(shape_.block_size);

    int width = atomics_->empty() ? width_to_share_loads(source, loop, tiles_->tall_axis()) : 1;
    while (width > 1 && count.high / width < threads_that_keep_a_gpu_busy) width /= 2;
    const bool shares_loads = width > 1;
    if (!shares_loads && count.high > iterations_that_fill_a_gpu) {
      if (stage_stores(loop, bytes_per_thread) || !atomics_->empty()) return 1;
      width = width_to_fill_the_bus(source, loop);
      shape_.block_size = block_size(hints, width > 1);
      if (width == 1) {
        shape_.iterations_per_thread = iterations_to_repay_a_start(source, loop);
        return 1;
      }
    }

    const bool is_flat = loop.operand_count == 2;
    if (is_flat ? shares_loads && count.low == count.high : tiles_->most_rows() >= std::int64_t{4} * max_lockstep) {
      tiles_->set_height(width);
    } else {
      // The size of the grid then decides, at launch, whether there are iterations to spare.
      shape_.iterations_per_thread = width;
    }
    return width;
  }

  bool stage_stores(const Op& loop, std::int64_t bytes_per_thread) {
    stores_.emplace(source, loop, bytes_per_thread, out).start(shape_.block_size);
    if (stores_->empty()) stores_.reset();
    return stores_.has_value();
  }

  void explain(const Op& loop, int width) {
    remarks_.push_back({loop.location, fmt::format("parallel loop, {} threads a block, {} at a time in each",
                                                   shape_.block_size, width)});
    source.walk(loop.regions[0], [&](const Op& op) {
      if (op.code != Opcode::atomic && op.code != Opcode::accumulate) return;
      const bool is_merged = op.code == Opcode::accumulate && accumulators_->holds(op);
      remarks_.push_back({op.location, is_merged             ? "atomic, merged within the block"
                                       : atomics_->holds(op) ? "atomic in device memory, coalesced"
                                                             : "atomic in device memory"});
    });
  }

  [[nodiscard]] int block_size(LoopHints hints, bool is_light) const {
    // Small blocks spread uneven work better; large ones cost less to start and to flush.
    const int usual = shape_.resident || is_light ? 256 : 128;
    const int subgroups = ((hints.block_size > 0 ? hints.block_size : usual) + target_.device.subgroup_size - 1) /
                          target_.device.subgroup_size;
    return std::min(subgroups * target_.device.subgroup_size, target_.device.max_block_size);
  }

  /// Takes every `stride_`th number from `first`, `width` at a time while that many are left. Returns the next.
  Value stride_over(Value first, int width, const std::function<void(const Values& numbers)>& body) {
    return out.while_({first}, [&](const Values& carried) {
      Values numbers{carried[0]};
      while (std::ssize(numbers) < width) numbers.push_back(out.apply(Opcode::add, {numbers.back(), stride_}));
      out.exit(out.apply(Opcode::le, {end_, numbers.back()}), carried);
      body(numbers);
      return Values{out.apply(Opcode::add, {numbers.back(), stride_})};
    })[0];
  }

  /// One iteration for each thread of the block, as far as they go. All its threads come here together.
  void run_staged(const Op& loop, Value block_start, Value thread) {
    const Value busy = out.apply(Opcode::min, out.apply(Opcode::sub, {end_, block_start}), shape_.block_size);
    out.if_(out.apply(Opcode::lt, {thread, busy}),
            [&] { run_tiles(loop, {out.apply(Opcode::add, {block_start, thread})}); });
    stores_->flush(out.convert(busy, Scalar::i32));
  }

  /// One tile, or several that are each one iteration.
  void run_tiles(const Op& loop, const Values& numbers) {
    if (numbers.size() == 1) return tiles_->run(numbers[0], [&](const auto& indices) { run_together(loop, indices); });
    std::vector<Values> indices;
    for (const Value number : numbers) indices.push_back(tiles_->indices(number));
    run_together(loop, indices);
  }

  const Target& target_;
  LaunchShape shape_;
  Remarks remarks_;
  Value end_;
  Value stride_;
  std::optional<Tiles> tiles_;
  std::optional<Accumulators> accumulators_;
  std::optional<AtomicStaging> atomics_;
  std::optional<StoreStaging> stores_;
};

}  // namespace

Task schedule_gpu(const Function& task, const Target& target) {
  return Scheduler(widen_walks(task), target).schedule();
}

}  // namespace raddle::passes
