// Iterations are numbered in row-major order and dealt to threads round the grid, so neighbouring threads touch
// neighbouring cells. A thread with one short iteration has too few loads in flight to fill the memory bus, so in a
// light loop it runs several iterations in lockstep, which the language allows: all their loads go before any store.
#include "passes/gpu/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/gpu/accumulators.h"
#include "passes/gpu/grid_formula.h"
#include "passes/gpu/store_staging.h"
#include "passes/gpu/widen_loads.h"

namespace raddle::passes {
namespace {

using namespace ir;
using runtime::LaunchShape;

/// A thread's counter may pass the count by this much, so 32 bits serve counts up to 2^31.
constexpr int max_lockstep = 4;
static_assert(max_lockstep * LaunchShape::max_grid_threads <= std::int64_t{1} << 31);

/// Shorter loops take about as long as their launch, however they use memory.
constexpr std::int64_t iterations_that_fill_a_gpu = 1 << 18;

/// How many iterations a thread should run at once.
int lockstep_width(const Function& task, const Op& loop) {
  constexpr int heavy_cost = 200;
  constexpr int bytes_in_flight = 32;
  int cost = 0;
  int bytes_loaded = 0;
  bool is_simple = true;
  task.walk(loop.regions[0], [&](const Op& op) {
    cost += info(op.code).cost;
    if (op.code == Opcode::load) bytes_loaded += byte_size(task[op.memory].scalar);
    // Iterations in one thread cannot wait for each other, and would share its local arrays.
    if (op.is_loop() || needs_own_thread(task, op) || (touches_memory(op) && task[op.memory].space == Space::local))
      is_simple = false;
  });
  if (!is_simple || cost > heavy_cost || bytes_loaded >= bytes_in_flight) return 1;
  return 3 * bytes_loaded > 2 * bytes_in_flight ? 2 : max_lockstep;
}

class Scheduler : public Rewriter {
 public:
  Scheduler(const Function& task, const Target& target) : Rewriter(task), target_(target) {}

  Task schedule() {
    Function function = run();
    return {std::move(function), std::move(shape_), std::move(remarks_)};
  }

 private:
  struct Axis {
    Value begin;
    Value extent;
  };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::parallel) return distribute(op);
    if (op.code == Opcode::accumulate) return accumulators_->add(op, operand(op, 0), operand(op, 1));
    if (staging_ && staging_->holds(op)) return staging_->store(op, operand(op, 0), operand(op, 1));
    copy(op);
  }

  Value operand(const Op& op, std::uint32_t number) { return map(source.operand(op, number)); }

  void distribute(const Op& loop) {
    const Value count = measure(loop);
    const std::int64_t most = out.range(count).high;
    if (most <= 0) return;
    plan(loop, count);
    explain(loop);

    const Scalar counter = most <= std::int64_t{1} << 31 ? Scalar::u32 : Scalar::u64;
    const auto special = [&](Opcode code) { return out.convert(out.pure(code, Scalar::i32), counter); };
    end_ = out.convert(count, counter);
    stride_ = out.apply(Opcode::mul, special(Opcode::block_count), shape_.block_size);
    const Value block_start = out.apply(Opcode::mul, special(Opcode::block_index), shape_.block_size);
    const Value thread = special(Opcode::thread_index);
    const Value first = out.apply(Opcode::add, {block_start, thread});
    const bool has_thread_for_each = out.function().constant(count) && most <= LaunchShape::max_grid_threads / 2 &&
                                     !shape_.resident && shape_.iterations_per_thread == 1;
    const auto run_all = [&](const Values& numbers) { run_iterations(loop, numbers); };
    const auto run_block = [&](const Values& start) { run_staged(loop, start[0], thread); };

    accumulators_->start(shape_.block_size);
    if (has_thread_for_each) {
      if (staging_) {
        run_block({block_start});
      } else {
        out.if_(out.apply(Opcode::lt, {first, end_}), [&] { run_all({first}); });
      }
    } else if (staging_) {
      stride_over(block_start, 1, [&](const Values& start) {
        run_block(start);
        out.emit(Opcode::barrier, {}, {});
      });
    } else {
      const int width = shape_.iterations_per_thread;
      stride_over(width > 1 ? stride_over(first, width, run_all) : first, 1, run_all);
    }
    out.location = loop.location;
    accumulators_->flush([&](Value old) { return map(old); });
  }

  void plan(const Op& loop, Value count) {
    const std::int64_t most = out.range(count).high;
    const LoopHints hints = LoopHints::unpack(loop.immediate);
    accumulators_.emplace(source, loop, target_, most, out);
    shape_ = {.parallel = true, .iterations = grid_formula(out.function(), count), .resident = !accumulators_->empty()};
    shape_.block_size = block_size(hints);
    if (most <= iterations_that_fill_a_gpu) return;

    // The accumulators may take the rest of the shared memory.
    staging_.emplace(source, loop, target_.shared_bytes / 4 / shape_.block_size, out);
    if (!staging_->empty()) return staging_->start(shape_.block_size);
    staging_.reset();
    shape_.iterations_per_thread = lockstep_width(source, loop);
    shape_.block_size = block_size(hints);
  }

  void explain(const Op& loop) {
    remarks_.push_back({loop.location, fmt::format("parallel loop, {} threads a block, {} at a time in each",
                                                   shape_.block_size, shape_.iterations_per_thread)});
    source.walk(loop.regions[0], [&](const Op& op) {
      if (op.code != Opcode::atomic && op.code != Opcode::accumulate) return;
      const bool is_merged = op.code == Opcode::accumulate && accumulators_->holds(op);
      remarks_.push_back({op.location, is_merged ? "atomic, merged within the block" : "atomic in device memory"});
    });
  }

  /// The number of iterations, as an i64.
  Value measure(const Op& loop) {
    const Values bounds = map(source.operands(loop));
    Value count = out.integer(Scalar::i64, 1);
    for (std::size_t axis = 0; axis < bounds.size(); axis += 2) {
      const Value begin = out.convert(bounds[axis], Scalar::i64);
      const Value end = out.apply(Opcode::max, {out.convert(bounds[axis + 1], Scalar::i64), begin});
      axes_.push_back({bounds[axis], out.apply(Opcode::max, out.apply(Opcode::sub, {end, begin}), 0)});
      count = out.apply(Opcode::mul, {count, axes_.back().extent});
    }
    return count;
  }

  [[nodiscard]] int block_size(LoopHints hints) const {
    // Small blocks spread uneven work better; large ones cost less to start and to flush.
    const int usual = shape_.resident || shape_.iterations_per_thread > 1 ? 256 : 128;
    const int subgroups =
        ((hints.block_size > 0 ? hints.block_size : usual) + target_.subgroup_size - 1) / target_.subgroup_size;
    return std::min(subgroups * target_.subgroup_size, target_.max_block_size);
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
            [&] { run_iterations(loop, {out.apply(Opcode::add, {block_start, thread})}); });
    staging_->flush(out.convert(busy, Scalar::i32));
  }

  Values decode(Value number) {
    Values indices(axes_.size());
    for (std::size_t axis = axes_.size(); axis-- > 0;) {
      Value position = number;
      if (axis > 0) {
        const Value extent = out.convert(axes_[axis].extent, out.type(number).scalar);
        number = out.apply(Opcode::div, {number, extent});
        position = out.apply(Opcode::sub, {position, out.apply(Opcode::mul, {number, extent})});
      }
      const Value begin = axes_[axis].begin;
      indices[axis] = out.apply(Opcode::add, {begin, out.convert(position, out.type(begin).scalar)});
    }
    return indices;
  }

  /// Emits each op of the body for every one of the iterations before going on to the next op.
  void run_iterations(const Op& loop, const Values& numbers) {
    const Region& body = source[loop.regions[0]];
    std::vector<Values> versions(numbers.size(), Values(source.values.size()));
    for (std::size_t lane = 0; lane < numbers.size(); ++lane) {
      const Values indices = decode(numbers[lane]);
      for (std::size_t axis = 0; axis < indices.size(); ++axis)
        versions[lane][body.arguments[axis].index] = indices[axis];
    }
    for (const OpId id : body.ops) {
      for (Values& version : versions) rewrite_version(source[id], loop.regions[0], version);
    }
  }

  /// `version` holds one iteration's new value for each that the loop's body defines directly.
  void rewrite_version(const Op& op, RegionId body, Values& version) {
    const auto recall = [&](std::span<const Value> values) {
      for (const Value value : values) {
        if (source[value].region == body) bind(value, version[value.index]);
      }
    };
    const auto recall_inputs = [&](const Op& user) {
      recall(source.operands(user));
      for (const RegionId region : user.owned_regions()) recall(source[region].yields);
    };
    recall_inputs(op);
    for (const RegionId region : op.owned_regions()) source.walk(region, recall_inputs);
    out.location = op.location;
    rewrite(op);
    for (const Value result : op.results()) version[result.index] = map(result);
  }

  const Target& target_;
  LaunchShape shape_;
  Remarks remarks_;
  std::vector<Axis> axes_;
  Value end_;
  Value stride_;
  std::optional<Accumulators> accumulators_;
  std::optional<StoreStaging> staging_;
};

}  // namespace

Task schedule_gpu(const Function& task, const Target& target) {
  return Scheduler(widen_loads(task), target).schedule();
}

}  // namespace raddle::passes
