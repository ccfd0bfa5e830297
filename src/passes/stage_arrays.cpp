#include "passes/stage_arrays.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "passes/accumulators.h"
#include "passes/gpu/shared_barrier.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;
using Anchor = Box::Axis::Anchor;

class Stager : public Rewriter {
 public:
  Stager(const Function& function, std::map<const Op*, StagingPlan> plans)
      : Rewriter(function), plans_(std::move(plans)) {}

 private:
  /// A box, as one block holds it.
  struct Stage {
    const Box* box = nullptr;
    Values corner;
    MemoryId entries;
    MemoryId marks;
  };

  void rewrite(const Op& op) override {
    if (const auto plan = plans_.find(&op); plan != plans_.end()) return rewrite_loop(op, plan->second);
    const auto stage = op.memory ? stages_.find(op.memory.index) : stages_.end();
    stage == stages_.end() ? copy(op) : redirect(op, stage->second);
  }

  Value number(std::int64_t value) { return out.integer(Scalar::i32, value); }
  Value is_below(Value index, Value count) {
    return out.apply(lt, {out.convert(index, Scalar::u32), out.convert(count, Scalar::u32)});
  }
  Value row(MemoryId memory, Value index) { return out.load(memory, {&index, 1}); }

  /// Of a row-major position.
  Values digits(Value position, const std::vector<std::int64_t>& extents) {
    Values all(extents.size());
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      all[axis] = axis > 0 ? out.apply(rem, position, extents[axis]) : position;
      position = out.apply(div, position, extents[axis]);
    }
    return all;
  }

  void rewrite_loop(const Op& loop, const StagingPlan& plan) {
    loop_ = &loop;
    plan_ = &plan;
    bounds_ = map(source.operands(loop));
    LoopHints hints = LoopHints::unpack(loop.immediate);
    hints.block_size = plan.threads;
    hints.cooperative = !plan.visit;
    if (plan.visit) {
      out.parallel(bounds_, hints, [&](const Values& indices) { run_group(indices); });
    } else if (plan.patches) {
      const MemoryId offsets = plan.patches->offsets;
      out.parallel({number(0), number(plan.patches->count), number(0), number(plan.threads)}, hints,
                   [&](const Values& indices) { run_patch(offsets, indices[0], indices[1]); });
    } else {
      Values tiles;
      for (std::size_t axis = 0; axis < plan.tile.size(); ++axis) {
        const Value cells = out.apply(
            sub, {out.convert(bounds_[(2 * axis) + 1], Scalar::i64), out.convert(bounds_[2 * axis], Scalar::i64)});
        const Value count =
            out.apply(div, out.apply(add, out.apply(max, cells, 0), plan.tile[axis] - 1), plan.tile[axis]);
        tiles.insert(tiles.end(), {number(0), out.convert(count, Scalar::i32)});
      }
      tiles.insert(tiles.end(), {number(0), number(plan.threads)});
      out.parallel(tiles, hints, [&](const Values& indices) { run_tile(indices); });
    }
  }

  void run_iteration(const Values& indices, Value exists) {
    bind(source[loop_->regions[0]].arguments, indices);
    out.if_(exists, [&] { rewrite_ops(loop_->regions[0]); });
  }

  /// Reading the loop's mark makes `lower_sparse` visit the inactive cells of a group too, so that they can help.
  void run_group(const Values& indices) {
    thread_ = out.pure(thread_index, Scalar::i32);
    Values first;
    for (std::size_t axis = 0; axis < plan_->tile.size(); ++axis) {
      const Value position = out.apply(sub, {indices[axis], bounds_[2 * axis]});
      first.push_back(out.apply(sub, {position, out.apply(floor_mod, position, plan_->tile[axis])}));
    }
    run_block(first, [&] { run_iteration(indices, out.load(plan_->visit, {})); });
  }

  void run_patch(MemoryId offsets, Value patch, Value thread) {
    thread_ = thread;
    run_block({patch}, [&] {
      const Value begin = row(offsets, patch);
      share(out.apply(sub, {row(offsets, out.apply(add, patch, 1)), begin}),
            [&](Value position) { run_iteration({out.apply(add, {begin, position})}, out.boolean(true)); });
    });
  }

  void run_tile(const Values& position) {
    thread_ = position.back();
    Values first;
    Values indices = digits(thread_, plan_->tile);
    Value exists = out.boolean(true);
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      first.push_back(out.apply(mul, position[axis], plan_->tile[axis]));
      const Value cell = out.apply(add, {first.back(), indices[axis]});
      exists =
          out.apply(bit_and, {exists, is_below(cell, out.apply(sub, {bounds_[(2 * axis) + 1], bounds_[2 * axis]}))});
      indices[axis] = out.apply(add, {bounds_[2 * axis], cell});
    }
    run_block(first, [&] { run_iteration(indices, exists); });
  }

  /// `first` is the block's patch, or how far its tile is from the start of the loop.
  void run_block(const Values& first, const std::function<void()>& iterations) {
    bool has_updates = false;
    for (const Box& box : plan_->boxes) {
      Stage& stage = stages_[box.memory.index] = {&box};
      for (std::size_t axis = 0; axis < box.axes.size(); ++axis) {
        stage.corner.push_back(out.apply(add, anchor(box, axis, first), box.axes[axis].low));
      }
      stage.entries = out.add_memory(Space::shared, source[box.memory].scalar, box.size);
      if (box.marks_updates) stage.marks = out.add_memory(Space::shared, Scalar::i32, box.size);
      share(number(box.size), [&](Value entry) { fill(stage, entry); });
      has_updates |= box.combiner.has_value();
    }
    emit_shared_barrier(out);
    iterations();
    if (has_updates) emit_shared_barrier(out);
    for (const auto& keyed : std::exchange(stages_, {})) {
      const Stage& stage = keyed.second;
      if (const std::optional<Opcode> combiner = stage.box->combiner) {
        share(number(stage.box->size), [&](Value entry) { flush(stage, *combiner, entry); });
      }
    }
  }

  Value anchor(const Box& box, std::size_t axis, const Values& first) {
    const Box::Axis& span = box.axes[axis];
    if (span.anchor != Anchor::tile) return span.anchor == Anchor::patch ? row(box.patch_offsets, first[0]) : number(0);
    const Value start = span.scale == 1 ? bounds_[2 * axis] : number(source[box.memory].layout.axes[axis].origin);
    return out.apply(add, {start, out.apply(mul, first[axis], span.scale)});
  }

  /// Deals the numbers below `count` to the block's threads.
  void share(Value count, const std::function<void(Value)>& body) {
    out.for_(number(0), out.apply(div, out.apply(add, count, plan_->threads - 1), plan_->threads), [&](Value turn) {
      const Value position = out.apply(add, {out.apply(mul, turn, plan_->threads), thread_});
      out.if_(out.apply(lt, {position, count}), [&] { body(position); });
    });
  }

  Values subscript_of(const Stage& stage, Value entry) {
    std::vector<std::int64_t> extents(stage.corner.size());
    std::ranges::transform(stage.box->axes, extents.begin(), &Box::Axis::extent);
    Values subscript = digits(entry, extents);
    for (std::size_t axis = 0; axis < subscript.size(); ++axis) {
      subscript[axis] = out.apply(add, {stage.corner[axis], subscript[axis]});
    }
    return subscript;
  }

  void fill(const Stage& stage, Value entry) {
    const Box& box = *stage.box;
    const Memory& memory = source[box.memory];
    if (stage.marks) out.store(stage.marks, {&entry, 1}, number(0));
    if (box.combiner) {
      return out.store(stage.entries, {&entry, 1}, out.constant(memory.scalar, identity(*box.combiner, memory.scalar)));
    }
    const Values subscript = subscript_of(stage, entry);
    Value exists = out.boolean(true);
    for (std::uint32_t axis = 0; axis < subscript.size(); ++axis) {
      const Layout::Axis& whole = memory.layout.axes[axis];
      const Value extent =
          whole.extent() == dynamic ? out.param(Scalar::i32, memory.extent_slot(axis)) : number(whole.extent());
      exists = out.apply(bit_and, {exists, is_below(out.apply(sub, subscript[axis], whole.origin), extent)});
    }
    const Values value = out.if_(
        exists, [&] { return Values{out.load(box.memory, subscript)}; },
        [&] { return Values{out.constant(memory.scalar, 0)}; });
    out.store(stage.entries, {&entry, 1}, value[0]);
  }

  void flush(const Stage& stage, Opcode combiner, Value entry) {
    const Value total = row(stage.entries, entry);
    out.if_(stage.marks ? out.apply(ne, row(stage.marks, entry), 0) : differs_from_identity(out, combiner, total),
            [&] { out.atomic(combiner, stage.box->memory, subscript_of(stage, entry), total); });
  }

  void redirect(const Op& op, const Stage& stage) {
    Value entry = number(0);
    Value is_inside = out.boolean(true);
    for (std::size_t axis = 0; axis < stage.corner.size(); ++axis) {
      const Box::Axis& span = stage.box->axes[axis];
      const Value digit = out.apply(sub, {map(source.subscript(op)[axis]), stage.corner[axis]});
      entry = out.apply(add, {out.apply(mul, entry, span.extent), digit});
      if (span.is_sure_to_hold(Reach::of(source, *loop_, op, axis))) continue;
      is_inside = out.apply(bit_and, {is_inside, is_below(digit, number(span.extent))});
    }
    const auto inside = [&] {
      if (op.code == load) return Values{row(stage.entries, entry)};
      out.atomic(op.combiner, stage.entries, {&entry, 1}, map(source.operand(op, 0)));
      if (stage.marks) out.atomic(bit_or, stage.marks, {&entry, 1}, number(1));
      return Values{};
    };
    const auto outside = [&] {
      copy(op);
      return op.code == load ? Values{map(op.result())} : Values{};
    };
    const Values loaded = out.if_(is_inside, inside, outside);
    bind(op.result(), loaded.empty() ? out.constant(source.type(op.result()), 0) : loaded[0]);
  }

  std::map<const Op*, StagingPlan> plans_;
  // Of the loop that is being rewritten.
  const Op* loop_ = nullptr;
  const StagingPlan* plan_ = nullptr;
  Values bounds_;
  Value thread_;
  std::map<std::uint32_t, Stage> stages_;
};

}  // namespace

std::optional<Function> stage_arrays(const Function& traced, const std::map<std::uint32_t, StagingHints>& hints,
                                     const StagingFacts& facts, Remarks& refusals) {
  const Function function = promote_locals_in_place(traced);
  std::map<const Op*, StagingPlan> plans;
  for (std::uint32_t number = 0; const OpId id : function[Function::body].ops) {
    const auto asked = function[id].code == parallel ? hints.find(number++) : hints.end();
    if (asked == hints.end()) continue;
    StagingPlan plan = plan_staging(function, function[id], asked->second, facts, refusals);
    if (!plan.boxes.empty()) plans.emplace(&function[id], std::move(plan));
  }
  return plans.empty() ? std::nullopt : std::optional(Stager(function, std::move(plans)).run());
}

}  // namespace raddle::passes
