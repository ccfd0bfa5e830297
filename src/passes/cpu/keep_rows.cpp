#include "passes/cpu/keep_rows.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/rewriter.h"
#include "passes/affine.h"
#include "passes/cost.h"
#include "passes/cpu/gang_shape.h"
#include "passes/divergence.h"
#include "passes/effects.h"
#include "passes/formulae.h"
#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Lanes are better spent along a longer row.
constexpr int most_bytes_in_a_row = 256;
/// A copy is repaid after this many readings, and a long one after a reading for every few scalars.
constexpr int fewest_readings = 4;
constexpr int scalars_repaid_by_a_reading = 4;
/// Fewer would not fill the lanes.
constexpr std::int64_t fewest_iterations_a_worker = 16;
/// For all of a lane's rows, so that a gang's stay in the L1 cache.
constexpr std::int64_t most_bytes = 1024;
constexpr std::size_t most_rows = 16;
constexpr std::size_t longest_recipe = 32;

Value index_of(const Function& function, const Op& loop) { return function[loop.regions[0]].arguments[0]; }

/// The pure ops that compute some values, operands first.
using Recipe = std::vector<const Op*>;

/// Extends the recipe to compute `value`, and says whether it can be made from what `is_given`.
template <class IsGiven>
bool extend(Recipe& recipe, const Function& function, Value value, const IsGiven& is_given, std::size_t depth = 0) {
  if (!function[value].region || is_given(value)) return true;
  if (!function[value].op || std::max(depth, recipe.size()) >= longest_recipe) return false;
  const Op& op = function[function[value].op];
  if (std::ranges::find(recipe, &op) != recipe.end()) return true;
  const auto extends = [&](Value operand) { return extend(recipe, function, operand, is_given, depth + 1); };
  if (info(op.code).effect != Effect::pure || !std::ranges::all_of(function.operands(op), extends)) return false;
  recipe.push_back(&op);
  return true;
}

/// What a load reads in a run of the `inner` loop, which is the same on each turn of the `outer`.
struct Row {
  const Op* outer;
  const Op* inner;
  const Op* load;
  std::int64_t longest;  ///< That is worth a copy.
  Recipe bounds;         ///< Of the inner loop, from what the launch knows.
  Recipe offset;         ///< From the inner loop's index, and what the outer loop does not change.
};

class RowFinder {
 public:
  RowFinder(const Function& kernel, const Effects& effects) : kernel_(kernel), effects_(effects) {}

  [[nodiscard]] std::vector<Row> in(const Op& parallel) const {
    std::vector<Row> rows;
    kernel_.walk(parallel.regions[0], [&](const Op& outer) {
      if (outer.code != Opcode::for_ || estimate_turns(kernel_, outer) < fewest_readings) return;
      for (const OpId id : kernel_[outer.regions[0]].ops) {
        // A copy must read nothing that the loops would not.
        if (kernel_[id].code == Opcode::exit) break;
        if (kernel_[id].code == Opcode::for_ && !has_exit(kernel_, kernel_[id])) add_rows(outer, kernel_[id], rows);
      }
    });
    return rows;
  }

 private:
  void add_rows(const Op& outer, const Op& inner, std::vector<Row>& rows) const {
    const auto is_outside_loops = [&](Value value) { return kernel_[value].region == Function::body; };
    const auto is_same_each_turn = [&](Value value) {
      const RegionId home = kernel_[value].region;
      return value == index_of(kernel_, inner) || (home != inner.regions[0] && home != outer.regions[0]);
    };
    const auto readings = static_cast<int>(std::min<double>(estimate_turns(kernel_, outer), most_bytes_in_a_row));
    Recipe bounds;
    for (const Value bound : kernel_.operands(inner).first(2)) {
      if (!extend(bounds, kernel_, bound, is_outside_loops)) return;
    }
    for (const OpId id : kernel_[inner.regions[0]].ops) {
      const Op& load = kernel_[id];
      if (load.code != Opcode::load || kernel_[load.memory].space != Space::argument) continue;
      if (effects_.changes(outer, effects_.class_of(load.memory))) continue;
      const int longest = std::min(most_bytes_in_a_row / byte_size(kernel_[load.memory].scalar),
                                   scalars_repaid_by_a_reading * readings);
      if (estimate_turns(kernel_, inner) > longest) continue;
      Recipe offset;
      if (extend(offset, kernel_, kernel_.subscript(load)[0], is_same_each_turn) && !offset.empty()) {
        rows.push_back({&outer, &inner, &load, longest, bounds, std::move(offset)});
      }
    }
  }

  const Function& kernel_;
  const Effects& effects_;
};

/// Errs towards no, so as to look at this loop alone.
bool can_have_lanes(const Function& kernel, const Op& loop, const Target& target) {
  const LoopHints hints = LoopHints::unpack(loop.immediate);
  return target.vector_bytes > 0 && hints.lanes != 1 && !hints.cooperative &&
         (hints.isolated || !kernel.holds(loop, Opcode::while_)) &&
         obstacle_to_lanes(kernel, loop.regions[0], hints).empty();
}

/// Whether neighbouring lanes' offsets are neither equal nor consecutive.
bool lies_apart(const Function& kernel, Value offset, Value lane_index, const Divergence& divergence) {
  return std::ranges::any_of(Affine::of(kernel, offset).terms, [&](const Affine::Term& term) {
    return divergence.varies(term.value) && (!is_index(kernel, term.value, lane_index) || term.coefficient != 1);
  });
}

/// By the body of the parallel loop.
using RowsByLoop = std::map<std::uint32_t, std::vector<Row>>;

class RowKeeper : public Rewriter {
 public:
  RowKeeper(const Function& kernel, const RowsByLoop& rows, const Target& target)
      : Rewriter(kernel), rows_(rows), workers_(target.workers) {}

 private:
  struct Kept {
    const Row* row;
    Value begin;
    Value end;
    MemoryId memory;
  };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::parallel && rows_.contains(op.regions[0].index)) return rewrite_parallel(op);
    for (const Kept& kept : kept_) {
      if (kept.row->outer == &op) fill(kept);
      if (kept.row->load == &op) return bind(op.result(), out.load(kept.memory, place_in(kept)));
    }
    copy(op);
  }

  void rewrite_parallel(const Op& loop) {
    using enum Opcode;
    const std::vector<Row>& rows = rows_.at(loop.regions[0].index);
    const auto capacity = [&](const Row& row) {
      return std::min(row.longest, most_bytes / std::ssize(rows) / byte_size(source[row.load->memory].scalar));
    };
    Value fits = out.boolean(true);
    for (const Row& row : rows) {
      for (const Op* op : row.bounds) copy(*op);
      kept_.push_back({&row, map(source.operand(*row.inner, 0)), map(source.operand(*row.inner, 1))});
      fits = out.apply(bit_and, {fits, out.apply(le, length_of(kept_.back()), capacity(row))});
    }
    const Value count = product_of_extents(out, axes_of(out, map(source.operands(loop))));
    const Value has_enough = out.apply(le, {out.integer(Scalar::i64, fewest_iterations_a_worker * workers_), count});
    const Value pays = out.apply(bit_and, {fits, has_enough});
    // A second form is not worth compiling for the count alone, and would come between concurrent loops.
    const bool always_fits = out.function().constant(fits) == 1;
    if (out.function().constant(pays) == 0 || (!always_fits && LoopHints::unpack(loop.immediate).concurrent)) {
      kept_.clear();
      return copy(loop);
    }

    for (Kept& kept : kept_) {
      const std::int64_t size =
          std::max<std::int64_t>(std::min(out.range(length_of(kept)).high, capacity(*kept.row)), 1);
      kept.memory = out.add_memory(Space::local, source[kept.row->load->memory].scalar, size);
    }
    run_if(always_fits ? fits : pays, loop);
    kept_.clear();
    // Long rows get a parallel loop of their own, so that its lanes can run along them.
    if (!always_fits) run_if(out.apply(bit_not, {pays}), loop);
  }

  /// A parallel loop cannot stand in a branch, so its range is emptied instead.
  void run_if(Value condition, const Op& loop) {
    Values bounds = map(source.operands(loop));
    bounds[1] = out.select(condition, bounds[1], bounds[0]);
    out.parallel(bounds, LoopHints::unpack(loop.immediate), [&](const Values& indices) {
      bind(source[loop.regions[0]].arguments, indices);
      rewrite_ops(loop.regions[0]);
    });
  }

  void fill(const Kept& kept) {
    const Row& row = *kept.row;
    const LocationId location = std::exchange(out.location, row.load->location);
    out.if_(out.apply(Opcode::lt, map(source.operands(*row.outer).first(2))), [&] {
      out.for_(kept.begin, kept.end, [&](Value index) {
        bind(index_of(source, *row.inner), index);
        for (const Op* op : row.offset) copy(*op);
        copy(*row.load);
        out.store(kept.memory, place_in(kept), map(row.load->result()));
      });
    });
    out.location = location;
  }

  Value length_of(const Kept& kept) { return extent_between(out, kept.begin, kept.end); }

  Values place_in(const Kept& kept) {
    return {out.convert(out.apply(Opcode::sub, {map(index_of(source, *kept.row->inner)), kept.begin}), Scalar::i32)};
  }

  const RowsByLoop& rows_;
  int workers_;
  std::vector<Kept> kept_;  ///< For the current parallel loop.
};

}  // namespace

std::optional<Function> keep_rows(const Function& kernel, const Target& target) {
  const Effects effects(kernel);
  RowsByLoop rows;
  std::vector<GangBody> bodies;
  for (const OpId id : kernel[Function::body].ops) {
    const Op& loop = kernel[id];
    if (loop.code != Opcode::parallel) continue;
    std::vector<Row> found = RowFinder(kernel, effects).in(loop);
    if (found.empty() || !can_have_lanes(kernel, loop, target)) continue;
    rows[loop.regions[0].index] = std::move(found);
    bodies.push_back({loop.regions[0], choose_lane_axis(kernel, loop)});
  }
  if (rows.empty()) return std::nullopt;

  const Divergence divergence(kernel, bodies);
  for (const auto& [region, lane_axis] : bodies) {
    std::erase_if(rows[region.index], [&, lane_index = kernel[region].arguments[lane_axis]](const Row& row) {
      return !lies_apart(kernel, kernel.subscript(*row.load)[0], lane_index, divergence);
    });
    if (rows[region.index].empty() || rows[region.index].size() > most_rows) rows.erase(region.index);
  }
  if (rows.empty()) return std::nullopt;
  return RowKeeper(kernel, rows, target).run();
}

}  // namespace raddle::passes
