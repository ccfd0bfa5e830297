// The unit of work is a gang: `width` neighbours along the lane axis. Gangs are numbered row by row, a row being one
// index on each earlier axis, so indices are decoded once a row. Any later axes are short, and become inner loops. If
// rows form bands, then a band counts as one row, and its gangs in one column as one gang.
#include "passes/cpu/worker_loop.h"

#include <algorithm>

#include "passes/cpu/lanes.h"
#include "passes/formulae.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

/// About two microseconds of work, in the op table's units.
constexpr double cost_of_a_grain = 6000;

class WorkerLoop {
 public:
  WorkerLoop(Builder& out, const GangShape& shape, const EmitGang& emit_gang)
      : out_(out), shape_(shape), emit_gang_(emit_gang) {}

  void emit(const Values& bounds, double iteration_cost) {
    axes_ = axes_of(out_, bounds);
    if (shape_.band_height > 1) {
      Value& bands = axes_[shape_.lane_axis - 1].extent;
      rows_in_all_bands_ = bands;
      bands = out_.apply(div, out_.apply(add, bands, shape_.band_height - 1), shape_.band_height);
      iteration_cost *= shape_.band_height;
    }
    const Value rows = product_of_extents(out_, std::span(axes_).first(shape_.lane_axis));
    indices_.resize(axes_.size());
    const Value gangs = out_.apply(div, out_.apply(add, lane_axis().extent, shape_.width - 1), shape_.width);
    const Value grain = wide(static_cast<std::int64_t>(std::max(cost_of_a_grain / (iteration_cost + 1), 1.0)));
    const std::array request{out_.apply(mul, {rows, gangs}), grain};

    out_.while_({}, [&](const Values&) {
      const Values piece = out_.emit(claim, std::array<Type, 2>{Scalar::i64, Scalar::i64}, request).results();
      out_.exit(out_.apply(le, {piece[1], piece[0]}), {});
      emit_piece(piece[0], piece[1], gangs);
      return Values{};
    });
  }

 private:
  void emit_piece(Value begin, Value end, Value gangs) {
    if (shape_.lane_axis == 0) return emit_row(begin, end, gangs);
    const Value last_row = out_.apply(div, {out_.apply(sub, end, 1), gangs});
    out_.for_(out_.apply(div, {begin, gangs}), out_.apply(add, last_row, 1), [&](Value row) {
      // The bounds here and in `emit_row` change nothing, but they give each index its range.
      Value rest = out_.apply(max, row, 0);
      for (std::size_t axis = shape_.lane_axis; axis-- > 0;) {
        const Value extent = axes_[axis].extent;
        const Value position = axis > 0 ? out_.apply(rem, {rest, extent})
                                        : out_.apply(min, {rest, out_.apply(max, out_.apply(sub, extent, 1), 0)});
        indices_[axis] = advanced(axes_[axis].begin, position);
        if (axis + 1 == shape_.lane_axis) band_ = position;
        rest = out_.apply(div, {rest, extent});
      }
      const Value row_start = out_.apply(mul, {row, gangs});
      emit_row(out_.apply(sub, {begin, row_start}), out_.apply(sub, {end, row_start}), gangs);
    });
  }

  /// Runs those of the row's gangs that lie between `begin` and `end`.
  void emit_row(Value begin, Value end, Value gangs) {
    const int width = shape_.width;
    const Value extent = lane_axis().extent;
    const Scalar counter = out_.range(gangs).within(Interval::of(Scalar::i32)) ? Scalar::i32 : Scalar::i64;
    const auto clamped = [&](Value gang, Value limit) {
      return out_.convert(out_.apply(min, {out_.apply(max, gang, 0), limit}), counter);
    };
    const auto emit_gang = [&](Value gang, bool is_full) {
      const Scalar type = out_.type(lane_axis().begin).scalar;
      const Value first = advanced(lane_axis().begin, out_.apply(mul, out_.convert(gang, type), width));
      indices_[shape_.lane_axis] = first;
      const Value left = out_.apply(sub, {extent, out_.apply(mul, out_.convert(gang, Scalar::i64), width)});
      emit_band(first_lanes(out_, is_full ? wide(width) : left, width));
    };

    const Value full_gangs = out_.apply(div, extent, width);
    const Value has_tail = out_.apply(ne, out_.apply(rem, extent, width), 0);
    const bool is_all_masked = !shape_.has_separate_tail && out_.function().constant(has_tail) != 0;
    const Value limit = is_all_masked ? gangs : full_gangs;
    out_.for_(clamped(begin, limit), clamped(end, limit), [&](Value gang) { emit_gang(gang, !is_all_masked); });
    if (is_all_masked) return;
    out_.if_(out_.apply(bit_and, {has_tail, out_.apply(lt, {full_gangs, end})}), [&] { emit_gang(full_gangs, false); });
  }

  void emit_band(Value mask) {
    if (shape_.band_height == 1) return emit_inner_axes(shape_.lane_axis + 1, mask);
    const Value first = out_.apply(mul, band_, shape_.band_height);
    out_.for_(first, out_.apply(min, {out_.apply(add, first, shape_.band_height), rows_in_all_bands_}), [&](Value row) {
      indices_[shape_.lane_axis - 1] = advanced(axes_[shape_.lane_axis - 1].begin, row);
      emit_inner_axes(shape_.lane_axis + 1, mask);
    });
  }

  void emit_inner_axes(std::size_t axis, Value mask) {
    if (axis == axes_.size()) return emit_gang_(indices_, mask);
    out_.for_(axes_[axis].begin, axes_[axis].end, [&](Value index) {
      indices_[axis] = index;
      emit_inner_axes(axis + 1, mask);
    });
  }

  [[nodiscard]] const LoopAxis& lane_axis() const { return axes_[shape_.lane_axis]; }
  Value wide(std::int64_t value) { return out_.integer(Scalar::i64, value); }
  Value advanced(Value index, Value distance) {
    return out_.apply(add, {index, out_.convert(distance, out_.type(index).scalar)});
  }

  Builder& out_;
  GangShape shape_;
  const EmitGang& emit_gang_;
  std::vector<LoopAxis> axes_;
  Values indices_;
  Value rows_in_all_bands_;
  Value band_;
};

}  // namespace

void emit_worker_loop(Builder& out, const Values& bounds, const GangShape& shape, double iteration_cost,
                      const EmitGang& emit_gang) {
  WorkerLoop(out, shape, emit_gang).emit(bounds, iteration_cost);
}

}  // namespace raddle::passes
