// Each row is reduced, perhaps several times over, and then its outputs are stored: softmax is three passes.
//
// Long rows that are contiguous get a team of threads each: a subgroup, which on the CPU is a gang of SIMD lanes, or a
// block of a GPU. If a thread's share is short the passes are unrolled, so that they share what they load and compute,
// and the row stays in registers. Other rows get one thread each, and then neighbouring threads read neighbouring
// cells.
#include <algorithm>
#include <bit>

#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"
#include "tensor/kernels.h"

namespace raddle::tensor {
namespace {

using lang::Expr;
using namespace lang::notation;

constexpr std::int64_t least_length_for_a_team = 24;
/// A sum's rounding error grows with its length, so a long one is made of partial sums of this many turns.
constexpr std::int64_t turns_of_a_partial_sum = 256;
constexpr std::int64_t items_for_a_thread = 16;
constexpr std::int64_t most_unrolled_steps = 1024;
constexpr int least_block = 128;
constexpr int greatest_team = 512;

Expr neutral(const Step& step) {
  const ValueType type = step.type.value_type();
  if (step.op == Op::maximum) return lib::neutral(Opcode::max, type);
  if (step.op == Op::minimum) return lib::neutral(Opcode::min, type);
  return lang::coerce(lang::boolean(step.op == Op::multiply), type);
}

Expr combine(const Step& step, const Expr& a, const Expr& b) {
  return apply_to_elements(step.op, std::array{a, b}, step.type);
}

class RowKernel {
 public:
  RowKernel(const Evaluator& start, const Machine& machine)
      : start_(start), formula_(start.formula()), space_(formula_.space), machine_(machine) {
    const std::vector<int> wanted = space_.dependencies(formula_.steps[formula_.reductions[0]].index);
    for (const int axis : space_.axes_of(formula_.loop)) {
      (std::ranges::binary_search(wanted, axis) ? row_axes_ : column_axes_).push_back(axis);
    }
    longest_ = space_.volume(column_axes_);
    for (const int step : formula_.reductions) {
      longest_ = std::max(longest_, space_.volume(space_.axes_of(formula_.steps[step].loop)));
    }
  }

  void trace() {
    if (longest_ < least_length_for_a_team || runs_down_columns()) {
      return for_each_point(start_, row_axes_, [&](Evaluator& row) { trace_row(row, lang::boolean(true)); });
    }
    const Capabilities& device = lang::capabilities();
    team_ = device.subgroup_size;
    if (machine_.is_gpu) {
      const auto wanted = static_cast<std::int64_t>(std::bit_ceil(static_cast<Bits>(longest_ / items_for_a_thread)));
      team_ = static_cast<int>(std::clamp<std::int64_t>(wanted, team_, std::min(greatest_team, device.max_block_size)));
    }
    const std::int64_t rows = space_.volume(row_axes_);
    const int rows_of_a_block = machine_.is_gpu && team_ == device.subgroup_size ? least_block / team_ : 1;
    const Expr blocks = start_.number((rows + rows_of_a_block - 1) / rows_of_a_block);
    const int threads = team_ * rows_of_a_block;
    Expr number = lang::component(lang::begin_launch({&blocks, 1}, {&threads, 1}).block, 0);
    if (rows_of_a_block > 1) number = (number * rows_of_a_block) + (lang::thread_index() / team_);
    member_ = lang::cast(rows_of_a_block > 1 ? lang::thread_index() % team_ : lang::thread_index(), number.scalar());
    Evaluator row = start_;
    row.bind(row_axes_, min(number, rows - 1));
    trace_row(row, number < rows);
    lang::end_loop();
  }

 private:
  using Visit = std::function<void(Evaluator& point)>;

  /// Whether most of what it reads is contiguous from row to row.
  [[nodiscard]] bool runs_down_columns() const {
    if (row_axes_.empty() || space_[row_axes_.back()].extent < 8) return false;
    std::int64_t balance = 0;
    for (const Step& step : formula_.steps) {
      if (step.kind != Step::Kind::load) continue;
      const std::vector<int> axes = space_.axes_of(step.index);
      if (!axes.empty())
        balance += (axes.back() == row_axes_.back() ? 1 : -1) * space_.volume(space_.dependencies(step.index));
    }
    return balance > 0;
  }

  void trace_row(Evaluator& row, const Expr& exists) {
    for (std::size_t place = formula_.reductions.size(); place-- > 0;) {
      const int step = formula_.reductions[place];
      row.provide(step, reduce(row, formula_.steps[step]));
    }
    lib::when(exists, [&] {
      const Walk walk = walk_of(column_axes_);
      for_each_turn(row, walk, row.number(0), walk.turns, [](Evaluator& point) { point.store_outputs(); });
      finish_walk(row, walk, [](Evaluator& point) { point.store_outputs(); });
    });
  }

  /// How a team goes along some axes. In each turn a thread takes a run of neighbours, for one wide access.
  struct Walk {
    std::vector<int> axes;
    std::int64_t runs;
    int run;
    std::int64_t turns;  ///< In which every thread has a run.
  };

  [[nodiscard]] Walk walk_of(const std::vector<int>& axes) const {
    const std::int64_t length = space_.volume(axes);
    const bool is_wide = machine_.is_gpu && team_ > 1 && length >= 4 * team_ && space_[axes.back()].extent % 4 == 0;
    const int run = is_wide ? 4 : 1;
    return {axes, length / run, run, length / run / team_};
  }

  void take_turn(const Evaluator& row, const Walk& walk, const Expr& turn, const Visit& visit) const {
    const Expr run = team_ > 1 ? (turn * team_) + member_ : turn;
    for (int item = 0; item < walk.run; ++item) {
      Evaluator point = row.in_run(walk.axes, run, walk.run, item);
      visit(point);
    }
  }

  void for_each_turn(const Evaluator& row, const Walk& walk, const Expr& first, std::int64_t count,
                     const Visit& visit) const {
    const std::int64_t steps = count * walk.run * std::ssize(formula_.steps);
    if (count <= 1 || (machine_.is_gpu && count * walk.run <= 2 * items_for_a_thread && steps <= most_unrolled_steps)) {
      for (std::int64_t turn = 0; turn < count; ++turn) take_turn(row, walk, first + turn, visit);
    } else {
      lib::repeat(row.number(count), [&](const Expr& turn) { take_turn(row, walk, first + turn, visit); });
    }
  }

  void finish_walk(const Evaluator& row, const Walk& walk, const Visit& visit) const {
    if (walk.runs % team_ == 0) return;
    lib::when(member_ < walk.runs % team_, [&] { take_turn(row, walk, row.number(walk.turns), visit); });
  }

  [[nodiscard]] Expr reduce(const Evaluator& row, const Step& step) const {
    const auto into = [&](const lang::Place& total) -> Visit {
      return [&](Evaluator& point) { total.store(combine(step, total.load(), point.value(step.operands[0]))); };
    };
    const Walk walk = walk_of(space_.axes_of(step.loop));
    const lang::Place total = lang::declare(neutral(step));
    const std::int64_t parts = step.op == Op::add && is_float(step.type.scalar) && walk.turns > turns_of_a_partial_sum
                                   ? walk.turns / turns_of_a_partial_sum
                                   : 0;
    const std::int64_t done = parts * turns_of_a_partial_sum;
    for_each_turn(row, walk, row.number(done), walk.turns - done, into(total));
    finish_walk(row, walk, into(total));
    if (parts > 0) {
      lib::repeat(row.number(parts), [&](const Expr& number) {
        const lang::Place part = lang::declare(neutral(step));
        for_each_turn(row, walk, number * turns_of_a_partial_sum, turns_of_a_partial_sum, into(part));
        total.store(total.load() + part.load());
      });
    }
    return team_ > 1 ? share(step, total.load()) : total.load();
  }

  /// Gives each member the team's total. `lib::block_reduce` would pass over NaN.
  [[nodiscard]] Expr share(const Step& step, Expr total) const {
    const lib::Group subgroup = lib::Group::subgroup();
    for (int distance = subgroup.size() / 2; distance > 0; distance /= 2) {
      total = combine(step, total, subgroup.shuffle_xor(total, lib::int32(distance)));
    }
    const std::int64_t subgroups = team_ / subgroup.size();
    if (subgroups == 1) return total;
    const lang::ArrayRef totals = lang::shared_array(step.type.value_type(), {&subgroups, 1});
    lib::when(equal(subgroup.lane(), 0), [&] { lib::at(totals, {subgroup.index()}).store(total); });
    lang::block_barrier();
    total = lib::at(totals, {lib::int32(0)}).load();
    for (int other = 1; other < subgroups; ++other)
      total = combine(step, total, lib::at(totals, {lib::int32(other)}).load());
    return total;
  }

  const Evaluator& start_;
  const Formula& formula_;
  const IndexSpace& space_;
  const Machine& machine_;
  std::vector<int> row_axes_;
  std::vector<int> column_axes_;  ///< The rest of the loop's.
  std::int64_t longest_ = 0;
  int team_ = 1;
  Expr member_;
};

}  // namespace

void trace_rows(const Evaluator& start, const Machine& machine) { RowKernel(start, machine).trace(); }

}  // namespace raddle::tensor
