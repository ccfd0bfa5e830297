// The unit of work is a gang: `width` neighbours along the lane axis. Gangs are numbered row by row, a row being one
// index on each earlier axis, so indices are decoded once a row. Any later axes are short, and become inner loops.
#include "passes/cpu/schedule.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "passes/cost.h"
#include "passes/cpu/gang_shape.h"
#include "passes/cpu/vectoriser.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

/// About two microseconds of work, in the op table's units.
constexpr double cost_of_a_grain = 6000;

class Scheduler : public Rewriter {
 public:
  Scheduler(const Function& task, const Op& loop, const GangShape& shape, const Target& target)
      : Rewriter(task),
        shape_(shape),
        cost_(1 + estimate(task, loop.regions[0], [](const Op& op) { return info(op.code).cost; })),
        vectoriser_(task, loop, shape.lane_axis, shape.width, target, out, [this](Value old) { return map(old); }) {}

  /// Once run: whether a gang is quicker than its iterations would be one at a time.
  [[nodiscard]] bool gains_from_lanes() const { return vectoriser_.gang_cost() < cost_ * shape_.width; }

 private:
  struct Axis {
    Value begin;
    Value end;
    Value extent;  ///< As an i64, and never negative.
  };

  void rewrite(const Op& op) override {
    if (op.code != parallel) return copy(op);
    Value rows = wide(1);
    for (std::uint32_t bound = 0; bound < op.operand_count; bound += 2) {
      const Value begin = map(source.operand(op, bound));
      const Value end = map(source.operand(op, bound + 1));
      const Value distance = out.apply(sub, {out.convert(end, Scalar::i64), out.convert(begin, Scalar::i64)});
      if (axes_.size() < shape_.lane_axis) rows = out.apply(mul, {rows, out.apply(max, distance, 0)});
      axes_.push_back({begin, end, out.apply(max, distance, 0)});
    }
    indices_.resize(axes_.size());
    const Value gangs = out.apply(div, out.apply(add, lane_axis().extent, shape_.width - 1), shape_.width);
    const Value grain = wide(static_cast<std::int64_t>(std::max(cost_of_a_grain / cost_, 1.0)));
    const std::array request{out.apply(mul, {rows, gangs}), grain};

    out.while_({}, [&](const Values&) {
      const Values piece = out.emit(claim, std::array<Type, 2>{Scalar::i64, Scalar::i64}, request).results();
      out.exit(out.apply(le, {piece[1], piece[0]}), {});
      emit_piece(piece[0], piece[1], gangs);
      return Values{};
    });
    vectoriser_.finish();
  }

  void emit_piece(Value begin, Value end, Value gangs) {
    if (shape_.lane_axis == 0) return emit_row(begin, end, gangs);
    const Value last_row = out.apply(div, {out.apply(sub, end, 1), gangs});
    out.for_(out.apply(div, {begin, gangs}), out.apply(add, last_row, 1), [&](Value row) {
      // The bounds here and in `emit_row` change nothing, but they give each index its range.
      Value rest = out.apply(max, row, 0);
      for (std::size_t axis = shape_.lane_axis; axis-- > 0;) {
        const Value extent = axes_[axis].extent;
        const Value position = axis > 0 ? out.apply(rem, {rest, extent})
                                        : out.apply(min, {rest, out.apply(max, out.apply(sub, extent, 1), 0)});
        indices_[axis] = advanced(axes_[axis].begin, position);
        rest = out.apply(div, {rest, extent});
      }
      const Value row_start = out.apply(mul, {row, gangs});
      emit_row(out.apply(sub, {begin, row_start}), out.apply(sub, {end, row_start}), gangs);
    });
  }

  /// Runs those of the row's gangs that lie between `begin` and `end`.
  void emit_row(Value begin, Value end, Value gangs) {
    const int width = shape_.width;
    const Value extent = lane_axis().extent;
    const Scalar counter = out.range(gangs).within(Interval::of(Scalar::i32)) ? Scalar::i32 : Scalar::i64;
    const auto clamped = [&](Value gang, Value limit) {
      return out.convert(out.apply(min, {out.apply(max, gang, 0), limit}), counter);
    };
    const auto emit_gang = [&](Value gang, bool is_full) {
      const Scalar type = out.type(lane_axis().begin).scalar;
      const Value first = advanced(lane_axis().begin, out.apply(mul, out.convert(gang, type), width));
      indices_[shape_.lane_axis] = first;
      const Value left = out.apply(sub, {extent, out.apply(mul, out.convert(gang, Scalar::i64), width)});
      const Value count = is_full ? wide(width) : out.apply(min, left, width);
      const Value mask = out.apply(lt, {out.pure(iota, {Scalar::i32, width}), out.convert(count, Scalar::i32)});
      emit_inner_axes(shape_.lane_axis + 1, mask);
    };

    const Value full_gangs = out.apply(div, extent, width);
    const Value has_tail = out.apply(ne, out.apply(rem, extent, width), 0);
    const bool is_all_masked = !shape_.has_separate_tail && out.function().constant(has_tail) != 0;
    const Value limit = is_all_masked ? gangs : full_gangs;
    out.for_(clamped(begin, limit), clamped(end, limit), [&](Value gang) { emit_gang(gang, !is_all_masked); });
    if (is_all_masked) return;
    out.if_(out.apply(bit_and, {has_tail, out.apply(lt, {full_gangs, end})}), [&] { emit_gang(full_gangs, false); });
  }

  void emit_inner_axes(std::size_t axis, Value mask) {
    if (axis == axes_.size()) return vectoriser_.emit_gang(indices_, mask);
    out.for_(axes_[axis].begin, axes_[axis].end, [&](Value index) {
      indices_[axis] = index;
      emit_inner_axes(axis + 1, mask);
    });
  }

  [[nodiscard]] const Axis& lane_axis() const { return axes_[shape_.lane_axis]; }
  Value wide(std::int64_t value) { return out.integer(Scalar::i64, value); }
  Value advanced(Value index, Value distance) {
    return out.apply(add, {index, out.convert(distance, out.type(index).scalar)});
  }

  GangShape shape_;
  double cost_;  ///< Of one iteration.
  Vectoriser vectoriser_;
  std::vector<Axis> axes_;
  Values indices_;
};

}  // namespace

Task schedule_cpu(const Function& task, const Target& target) {
  const std::vector<OpId>& ops = task[Function::body].ops;
  if (ops.empty() || task[ops.back()].code != parallel) return {task, {}};
  const Op& loop = task[ops.back()];
  const runtime::LaunchShape launch{.parallel = true, .max_threads = LoopHints::unpack(loop.immediate).max_threads};

  // What lanes cost is best known by trying them.
  const GangShape shape = choose_gang_shape(task, loop, target);
  Scheduler on_lanes(task, loop, shape, target);
  Function scheduled = on_lanes.run();
  if (shape.width > 1 && !on_lanes.gains_from_lanes()) {
    scheduled = Scheduler(task, loop, {.lane_axis = shape.lane_axis}, target).run();
  }
  return {std::move(scheduled), launch};
}

}  // namespace raddle::passes
