#include "passes/gpu/widen_walks.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/rewriter.h"
#include "passes/affine.h"
#include "passes/gpu/merge_accesses.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int turns = 4;
constexpr int max_cost = 64;
/// Where threads walk rows of their own, one access costs as much as one for each thread.
constexpr int max_cost_along_rows = 256;
/// Enough for the scalars of a small matrix.
constexpr std::int64_t max_step = 16;
constexpr Interval usual_begins{0, 1 << 30};

/// An access that moves by a small constant each turn, and is aligned alike in every thread.
struct Walk {
  std::int64_t step;
  std::uint64_t constant;  ///< Of its address, in scalars.
  bool may_have_own_row;
  Value lowest_offset;  ///< Of the round being emitted.
};

using Walks = std::unordered_map<const Op*, Walk>;

std::optional<Walk> as_walk(const Function& task, const Op& access, Value turn) {
  if ((access.code != Opcode::load && access.code != Opcode::store) || task[access.memory].alignment == 0)
    return std::nullopt;
  const Affine offset = Affine::of(task, task.subscript(access)[0]);
  const auto step = static_cast<std::int64_t>(offset.step_along(task, turn).value_or(0));
  const int merged = std::min(turns, widest_access / byte_size(task[access.memory].scalar));
  const auto stays_aligned = [&](const Affine::Term& term) {
    return term.value == turn || term.coefficient % merged == 0;
  };
  if (step == 0 || step < -max_step || step > max_step || !std::ranges::all_of(offset.terms, stays_aligned))
    return std::nullopt;
  return Walk{step, offset.constant + access.immediate, offset.terms.size() > 1};
}

/// Empty unless the loop is worth unrolling.
Walks find_walks(const Function& task, const Op& loop) {
  const Value begin = task.operand(loop, 0);
  if (!task.constant(begin) || !task[begin].range.within(usual_begins) ||
      task[task.operand(loop, 1)].range.high < task[begin].range.low + (4 * turns)) {
    return {};
  }
  const Region& body = task[loop.regions[0]];
  int cost = 0;
  Walks walks;
  for (const OpId id : body.ops) {
    const Op& op = task[id];
    cost += info(op.code).cost;
    if (op.code == Opcode::exit || op.regions[0] || cost > max_cost_along_rows) return {};
    if (const std::optional<Walk> walk = as_walk(task, op, body.arguments[0])) walks[&op] = *walk;
  }
  return cost <= max_cost || std::ranges::any_of(std::views::values(walks), &Walk::may_have_own_row) ? walks : Walks{};
}

/// The turn, at `begin` or just after, from which a round touches the fewest aligned runs of `turns` scalars.
std::int64_t best_start(const Walks& walks, std::int64_t begin) {
  const auto groups_from = [&](std::int64_t start) {
    std::set<std::pair<std::uint32_t, std::uint64_t>> groups;
    for (const auto& [access, walk] : walks) {
      for (std::int64_t turn = start; turn < start + turns; ++turn)
        groups.emplace(access->memory.index, (walk.constant + (walk.step * turn)) / turns);
    }
    return groups.size();
  };
  return std::ranges::min(std::views::iota(begin, begin + turns), {}, groups_from);
}

class Widener : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::for_) {
      Walks walks = find_walks(source, op);
      return walks.empty() ? copy(op) : unroll(op, std::move(walks));
    }
    const auto found = walks_.find(&op);
    if (found == walks_.end()) return copy(op);
    Walk& walk = found->second;
    const std::int64_t lowest = std::min<std::int64_t>(walk.step * (turns - 1), 0);
    if (turn_ == 0) walk.lowest_offset = out.apply(Opcode::add, map(source.subscript(op)[0]), lowest);
    const std::int64_t displacement = op.immediate + (turn_ * walk.step) - lowest;
    if (op.code == Opcode::load) return bind(op.result(), out.load(op.memory, {&walk.lowest_offset, 1}, displacement));
    out.store(op.memory, {&walk.lowest_offset, 1}, map(source.operand(op, 0)), displacement);
  }

  void unroll(const Op& loop, Walks walks) {
    const Values operands = map(source.operands(loop));
    const std::span<const Value> arguments = source[loop.regions[0]].arguments;
    const auto run_turn = [&](Value index, const Values& carried) {
      bind(arguments[0], index);
      bind(arguments.subspan(1), carried);
      return rewrite_region(loop.regions[0]);
    };
    const Value begin = operands[0];
    const Value end = operands[1];
    const Value start = out.integer(out.type(begin), best_start(walks, out.range(begin).low));
    Values state(operands.begin() + 2, operands.end());
    if (start != begin) state = out.for_(begin, out.apply(Opcode::min, {start, end}), state, run_turn);

    const Value rounds =
        out.apply(Opcode::div, out.apply(Opcode::sub, {out.apply(Opcode::max, {end, start}), start}), turns);
    const auto first_of = [&](Value round) {
      return out.apply(Opcode::add, {out.apply(Opcode::mul, round, turns), start});
    };
    walks_ = std::move(walks);
    state = out.for_(out.integer(out.type(begin), 0), rounds, state, [&](Value round, Values carried) {
      const Value first = first_of(round);
      for (turn_ = 0; turn_ < turns; ++turn_) carried = run_turn(out.apply(Opcode::add, first, turn_), carried);
      return carried;
    });
    walks_.clear();
    bind(loop.results(), out.for_(first_of(rounds), end, state, run_turn));
  }

  /// Of the rounds being emitted.
  Walks walks_;
  int turn_ = 0;
};

}  // namespace

Function widen_walks(const Function& task) { return Widener(task).run(); }

}  // namespace raddle::passes
