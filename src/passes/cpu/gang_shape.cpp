#include "passes/cpu/gang_shape.h"

#include <algorithm>
#include <bit>

#include "core/cache_line.h"
#include "ir/cold_routines.h"
#include "passes/affine.h"
#include "passes/cost.h"
#include "passes/divergence.h"
#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr std::int64_t max_local_bytes = std::int64_t{256} << 10;
constexpr int max_ops_to_emit_twice = 600;
constexpr int max_ops_to_pair = 600;
constexpr int max_ops_to_widen = 1200;
constexpr int cache_ways = 8;

std::int64_t largest_extent(const Function& task, const Op& loop, std::size_t axis) {
  constexpr std::int64_t plenty = std::int64_t{1} << 32;
  const auto limited = [&](std::int64_t bound) { return std::clamp(bound, -plenty, plenty); };
  const Interval begin = task[task.operand(loop, 2 * axis)].range;
  const Interval end = task[task.operand(loop, (2 * axis) + 1)].range;
  return std::max<std::int64_t>(limited(end.high) - limited(begin.low), 1);
}

/// Lanes in lockstep would deadlock if one spun on memory that another has yet to write.
bool may_wait_for_other_iterations(const Function& task, RegionId body) {
  const auto holds_while = [&](OpId id) { return task.holds(task[id], Opcode::while_); };
  if (std::ranges::none_of(task[body].ops, holds_while)) return false;
  const Effects effects(task);
  const auto sees_others = [&](const Op& op) {
    const bool reads = op.code == Opcode::load || (op.code == Opcode::atomic && effects.is_used(op.result()));
    return reads && effects.is_volatile(effects.class_of(op.memory));
  };
  const Divergence dependence(task, body, sees_others);
  bool waits = false;
  task.walk(body, [&](const Op& op) {
    if (op.code != Opcode::while_ || waits || !dependence.diverges(op)) return;
    task.walk(op.regions[0], [&](const Op& inner) { waits |= sees_others(inner); });
  });
  return waits;
}

/// What a loop's carried values are for.
enum class Carrying : std::uint8_t {
  nothing,
  list,   ///< They pick the places at which it stores, as when it fills a list.
  chain,  ///< They set its pace.
};

Carrying carrying_of(const Function& task, const Op& op) {
  if (!op.is_loop() || op.result_count == 0) return Carrying::nothing;
  const std::span<const Value> carried = task.carried(op);
  bool scatters = false;
  task.walk(op.regions[0], [&](const Op& inner) {
    if (inner.code != Opcode::store || task[inner.memory].space != Space::argument) return;
    for (const auto& [value, coefficient] : Affine::of(task, task.subscript(inner)[0]).terms) {
      scatters |= std::ranges::find(carried, value) != carried.end();
    }
  });
  return scatters ? Carrying::list : Carrying::chain;
}

/// Whether the time goes mostly on innermost loops that carry values and have at most this many ops.
bool is_mostly_short_chains(const Function& task, RegionId body, int max_ops) {
  const double in_chains = estimate(task, body, [&](const Op& op) {
    if (carrying_of(task, op) != Carrying::chain) return 0.0;
    int ops = 0;
    task.walk(op.regions[0], [&](const Op& inner) { ops += inner.is_loop() ? max_ops + 1 : 1; });
    return ops <= max_ops ? estimate_turns(task, op) * estimate_cost(task, op.regions[0]) : 0.0;
  });
  return 3 * in_chains > 2 * estimate_cost(task, body);
}

/// How many rows share the cache lines that an access visits, if it runs down a column as the lanes run along a row.
std::int64_t rows_sharing_lines(const Function& task, const Op& access, Value row, Value column) {
  const std::int64_t scalars_in_line = cache_line_bytes / byte_size(task[access.memory].scalar);
  std::int64_t rows = 1;
  bool leaps = false;
  for (const auto& [value, coefficient] : Affine::of(task, task.subscript(access)[0]).terms) {
    const std::int64_t step = std::abs(std::int64_t{static_cast<std::int32_t>(coefficient)});
    if (is_index(task, value, row) && step > 0) rows = scalars_in_line / step;
    leaps |= is_index(task, value, column) && step >= scalars_in_line;
    if (const Op* product = task.match(value, Opcode::mul)) {
      leaps |=
          std::ranges::any_of(task.operands(*product), [&](Value factor) { return is_index(task, factor, column); });
    }
  }
  return leaps ? rows : 1;
}

/// A transposition would fetch each line once for every row. In bands it uses the whole of a line while it has it.
int choose_band_height(const Function& task, const Op& loop, std::size_t lane_axis) {
  // A heavy body hides the misses, and may have too few iterations to share out in bands.
  constexpr double heavy = 200;
  if (lane_axis == 0 || estimate_cost(task, loop.regions[0]) > heavy) return 1;
  const Region& body = task[loop.regions[0]];
  std::int64_t height = 1;
  task.walk(loop.regions[0], [&](const Op& op) {
    if (!touches_memory(op) || task[op.memory].space != Space::argument) return;
    height = std::max(height, rows_sharing_lines(task, op, body.arguments[lane_axis - 1], body.arguments[lane_axis]));
  });
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(height)));
}

/// Whether much of the work is accesses whose lanes lie whole pages apart. More lanes than ways evict each other's
/// lines.
bool lanes_share_a_cache_set(const Function& task, RegionId body, std::size_t lane_axis) {
  constexpr std::uint64_t way_bytes = 4096;
  constexpr double cost_of_a_miss = 20;
  const double misses = estimate(task, body, [&](const Op& op) {
    if (!touches_memory(op) || task[op.memory].space != Space::argument) return 0;
    const auto leaps_pages = [&](const Affine::Term& term) {
      return is_index(task, term.value, task[body].arguments[lane_axis]) &&
             term.coefficient * byte_size(task[op.memory].scalar) % way_bytes == 0;
    };
    return std::ranges::any_of(Affine::of(task, task.subscript(op)[0]).terms, leaps_pages) ? 1 : 0;
  });
  return misses * cost_of_a_miss > estimate_cost(task, body);
}

}  // namespace

bool is_update_in_memory(const Function& task, const Op& op) {
  if (op.code != Opcode::accumulate) return op.code == Opcode::atomic;
  const RegionId home = task[task.operand(op, 1)].region;
  return home && home != Function::body;
}

std::string_view obstacle_to_lanes(const Function& task, RegionId body, LoopHints hints) {
  if (!hints.isolated && may_wait_for_other_iterations(task, body))
    return "a `while` ends on what other iterations may write";
  std::string_view obstacle;
  task.walk(body, [&](const Op& op) {
    if (!needs_own_thread(task, op) || is_cold(op)) return;
    obstacle = op.code == Opcode::call       ? "it calls a recursive function"
               : op.code == Opcode::external ? "it calls external code that is not pure"
                                             : "it asks for its thread's index";
  });
  return obstacle;
}

std::size_t choose_lane_axis(const Function& task, const Op& loop) {
  // The last axis is the contiguous one. It is given up only if it is known to be short, and no hint fits it.
  const int wanted = LoopHints::unpack(loop.immediate).lanes;
  std::size_t best = (loop.operand_count / 2) - 1;
  const auto extent = [&](std::size_t axis) { return largest_extent(task, loop, axis); };
  const bool fits_hint = wanted / 2 < extent(best) && extent(best) <= wanted;
  for (std::size_t axis = best; !fits_hint && axis-- > 0 && extent(best) < min_useful_extent;) {
    if (extent(axis) > extent(best)) best = axis;
  }
  return best;
}

GangShape choose_gang_shape(const Function& task, const Op& loop, const Target& target) {
  const LoopHints hints = LoopHints::unpack(loop.immediate);
  GangShape shape{.lane_axis = choose_lane_axis(task, loop)};
  shape.obstacle = obstacle_to_lanes(task, loop.regions[0], hints);
  if (target.vector_bytes == 0 || !shape.obstacle.empty()) return shape;

  int ops = 0;
  int wide_ops = 0;
  std::int64_t local_bytes = 0;
  std::vector<bool> counted(task.memories.size());
  bool carries_values = false;
  bool scatters = false;
  task.walk(loop.regions[0], [&](const Op& op) {
    ++ops;
    if (op.result_count > 0 && task.type(op.result()).scalar == Scalar::f64) ++wide_ops;
    const Carrying carrying = carrying_of(task, op);
    scatters |= is_update_in_memory(task, op) || carrying == Carrying::list;
    carries_values |= carrying == Carrying::chain;
    if (touches_memory(op) && task[op.memory].space == Space::local && !counted[op.memory.index]) {
      counted[op.memory.index] = true;
      local_bytes += task[op.memory].layout.span() * byte_size(task[op.memory].scalar);
    }
  });

  shape.width = target.vector_bytes / (4 * wide_ops > ops ? 8 : 4);
  // A loop-carried chain leaves the processor waiting. A second vector fills the gaps, if there are registers for it.
  const int ops_that_fit = 5 * target.vector_registers;
  const bool waits_on_chains =
      ops <= ops_that_fit ? carries_values
                          : ops <= max_ops_to_widen && is_mostly_short_chains(task, loop.regions[0], ops_that_fit);
  // Vectors narrower than a cache line also gain from going in pairs, unless scatters take the lanes one at a time.
  const bool gains_from_pairs = target.vector_bytes < cache_line_bytes && ops <= max_ops_to_pair && !scatters;
  if (waits_on_chains || gains_from_pairs) shape.width *= 2;
  if (lanes_share_a_cache_set(task, loop.regions[0], shape.lane_axis)) shape.width = std::min(shape.width, cache_ways);
  if (hints.lanes > 0) shape.width = hints.lanes;
  const auto enough = std::bit_ceil(static_cast<std::uint64_t>(largest_extent(task, loop, shape.lane_axis)));
  shape.width = static_cast<int>(std::min<std::uint64_t>(shape.width, enough));
  while (shape.width > 1 && shape.width * local_bytes > max_local_bytes) shape.width /= 2;
  shape.band_height = choose_band_height(task, loop, shape.lane_axis);
  shape.has_separate_tail = ops <= max_ops_to_emit_twice;
  return shape;
}

}  // namespace raddle::passes
