#include "passes/cpu/inner_loops.h"

#include <map>

#include "ir/rewriter.h"
#include "passes/accumulators.h"
#include "passes/cost.h"
#include "passes/cpu/independent_turns.h"
#include "passes/cpu/vectoriser.h"
#include "passes/formulae.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Those whose turns are to run on lanes.
using Loops = std::map<const Op*, IndependentTurns>;

/// Whether the loop reduces cells that the task also writes, as a triangular solve does. A wide load must wait for
/// recent stores to reach the cache, and less than a gang of turns does not repay that.
bool sums_fresh_stores(const Function& task, const Effects& effects, const Op& loop) {
  bool reads_written = false;
  task.walk(loop.regions[0], [&](const Op& op) {
    reads_written |= op.code == Opcode::load && effects.writes(Function::body, effects.class_of(op.memory));
  });
  return loop.result_count > 0 && reads_written;
}

class InnerLoopRewriter : public Rewriter {
 public:
  InnerLoopRewriter(const Function& task, const Effects& effects, const Loops& loops, std::span<const GangBody> bodies,
                    int width, const Target& target)
      : Rewriter(task),
        effects_(effects),
        loops_(loops),
        width_(width),
        vectoriser_(task, bodies, width, target, out, [this](Value old) { return map(old); }) {}

  /// Of one run of a loop, once this has run.
  [[nodiscard]] double saving(const Op& loop) const {
    // On the short, ragged rows of a sparse matrix, a gather and a reduction measure slower than scalar code.
    if (vectoriser_.goes_by_lane(loop.regions[0])) return 0;
    const double turns = estimate_turns(source, loop);
    const double on_lanes = ((turns / width_) + 1) * vectoriser_.gang_cost(loop.regions[0]);
    return (turns * estimate_cost(source, loop.regions[0])) - on_lanes -
           (loop.result_count * info(Opcode::reduce).cost);
  }

 private:
  void rewrite(const Op& op) override {
    const auto found = loops_.find(&op);
    if (found == loops_.end()) return copy(op);
    Value suits_lanes = out.boolean(true);
    const auto require = [&](Value condition) { suits_lanes = out.apply(Opcode::bit_and, {suits_lanes, condition}); };
    for (const IndependentTurns::Gap& gap : found->second.gaps) require(is_wide(gap));
    if (sums_fresh_stores(source, effects_, op)) {
      require(out.apply(Opcode::le, {out.integer(Scalar::i64, width_), extent_of(op)}));
    }
    const auto turn_by_turn = [&] {
      copy(op);
      return map(op.results());
    };
    bind(op.results(), out.if_(suits_lanes, [&] { return on_lanes(op, found->second.combiners); }, turn_by_turn));
  }

  Value extent_of(const Op& loop) {
    return extent_between(out, map(source.operand(loop, 0)), map(source.operand(loop, 1)));
  }

  Value is_wide(const IndependentTurns::Gap& gap) {
    using enum Opcode;
    const Type type = source.type(gap.distance.terms[0].value);
    const Value distance = gap.distance.emit(out, type, [&](Value old) { return map(old); });
    return out.apply(le, {out.integer(type, gap.least), out.apply(abs, {distance})});
  }

  /// Gives the loop's results.
  Values on_lanes(const Op& op, const std::vector<Opcode>& combiners) {
    using enum Opcode;
    const Values operands = map(source.operands(op));
    const Scalar type = out.type(operands[0]).scalar;
    const Value extent = extent_of(op);
    const Value gangs = out.convert(out.apply(div, out.apply(add, extent, width_ - 1), width_), type);

    Values identities;
    for (std::size_t k = 0; k < combiners.size(); ++k) {
      const Scalar scalar = out.type(operands[2 + k]).scalar;
      identities.push_back(out.constant({scalar, width_}, identity(combiners[k], scalar)));
    }
    const Values partials = out.for_(out.integer(type, 0), gangs, identities, [&](Value gang, const Values& so_far) {
      const Value left = out.apply(sub, {extent, out.apply(mul, out.convert(gang, Scalar::i64), width_)});
      Values arguments{out.apply(add, {operands[0], out.apply(mul, gang, width_)})};
      arguments.insert(arguments.end(), so_far.begin(), so_far.end());
      const auto emit_gang = [&](Value mask) {
        Values next = vectoriser_.emit_gang({op.regions[0], 0}, arguments, mask);
        for (std::size_t k = 0; k < next.size(); ++k) next[k] = out.select(mask, next[k], so_far[k]);
        return next;
      };
      // Masked stores are slow enough, on some processors, to repay a second copy of the body.
      const Value is_full =
          source.holds(op, store) ? out.apply(le, {out.integer(Scalar::i64, width_), left}) : out.boolean(false);
      return out.if_(
          is_full, [&] { return emit_gang(out.boolean(true, width_)); },
          [&] { return emit_gang(first_lanes(out, left, width_)); });
    });
    Values results;
    for (std::size_t k = 0; k < combiners.size(); ++k) {
      results.push_back(out.apply(combiners[k], {operands[2 + k], out.reduce(combiners[k], partials[k])}));
    }
    return results;
  }

  const Effects& effects_;
  const Loops& loops_;
  int width_;
  Vectoriser vectoriser_;
};

}  // namespace

InnerLoops vectorise_inner_loops(const Function& task, const Target& target) {
  const int width = target.vector_bytes / 4;
  const Effects effects(task);
  Loops loops;
  task.walk(Function::body, [&](const Op& op) {
    if (op.code != Opcode::for_ || width == 0 || estimate_turns(task, op) < width) return;
    if (auto turns = find_independent_turns(task, effects, op, width)) loops[&op] = std::move(*turns);
  });
  // What lanes save is known by trying them. A loop's saving does not depend on the others, so this ends in two rounds.
  while (!loops.empty()) {
    std::vector<GangBody> bodies;
    for (const auto& entry : loops) bodies.push_back({entry.first->regions[0], 0});
    InnerLoopRewriter rewriter(task, effects, loops, bodies, width, target);
    InnerLoops result{rewriter.run()};
    if (std::erase_if(loops, [&](const auto& entry) { return rewriter.saving(*entry.first) <= 0; }) > 0) continue;
    result.saving =
        estimate(task, Function::body, [&](const Op& op) { return loops.contains(&op) ? rewriter.saving(op) : 0; });
    for (const auto& entry : loops) {
      result.remarks.push_back({entry.first->location, "this loop's turns run on " + std::to_string(width) + " lanes"});
    }
    return result;
  }
  return {task};
}

}  // namespace raddle::passes
