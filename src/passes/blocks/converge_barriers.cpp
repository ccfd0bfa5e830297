// The ops that hold barriers are the spine of the loop's body. Where the spine may part threads, it is predicated: both
// sides of an `if` run in turn, and a loop runs until a vote finds no thread left in it. Between the ops of the spine,
// whatever has effects stands under an `if` on the mask.
#include <algorithm>

#include "ir/rewriter.h"
#include "passes/blocks/block_divergence.h"
#include "passes/blocks/blocks.h"
#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

class Converger : public Rewriter {
 public:
  Converger(const Function& task, const Op& loop)
      : Rewriter(task),
        loop_(loop),
        on_spine_(task, is_barrier),
        uses_(count_uses(task)),
        with_all_on_(block_divergence(task, loop)),
        with_some_off_(block_divergence(task, loop, [this](const Op& op) { return !is_pure(op) && !on_spine_(op); })) {}

 private:
  /// A loop that threads leave at different times.
  struct VotingLoop {
    Values carried;
    Values results;  ///< Of the threads that have left.
  };

  static bool is_pure(const Op& op) { return info(op.code).effect == Effect::pure; }
  [[nodiscard]] bool is_masked() const { return out.function().constant(mask_) != 1; }
  /// A thread that is masked off loads nothing, so then fewer values are the same in all.
  [[nodiscard]] const Divergence& divergence() const { return is_masked() ? with_some_off_ : with_all_on_; }

  Values rewrite_region(RegionId region) override {
    if (region == loop_.regions[0]) mask_ = out.boolean(true);
    if (!mask_ || !on_spine_(region)) return Rewriter::rewrite_region(region);
    return rewrite_spine(region);
  }

  Values rewrite_spine(RegionId region) {
    const LocationId outer = out.location;
    std::vector<const Op*> run;
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      if (op.code != exit && !on_spine_(op)) {
        run.push_back(&op);
        continue;
      }
      rewrite_run(std::exchange(run, {}));
      out.location = op.location;
      if (op.code == if_ && divergence().varies(source.operand(op, 0))) {
        predicate_if(op);
      } else if (op.is_loop()) {
        rewrite_loop(op);
      } else if (op.code == exit && voting_ != nullptr) {
        leave(map(source.operand(op, 0)), map(source.operands(op).subspan(1)));
      } else if (op.code == if_) {
        const auto branch = [&](int number) { return rewrite_spine(op.regions[number]); };
        bind(op.results(), out.if_(map(source.operand(op, 0)), [&] { return branch(0); }, [&] { return branch(1); }));
      } else {
        copy(op);
      }
    }
    rewrite_run(run);
    out.location = outer;
    return map(source[region].yields);
  }

  void rewrite_run(const std::vector<const Op*>& run) {
    const auto copy_here = [&](const Op* op) {
      out.location = op->location;
      copy(*op);
    };
    // Whatever needs nothing from memory is computed by every thread, since the spine may depend on it.
    std::vector<const Op*> masked;
    for (const Op* op : run) {
      const auto is_ready = [&](Value operand) { return !is_masked_value_[operand.index]; };
      if (!is_masked() || (is_pure(*op) && std::ranges::all_of(source.operands(*op), is_ready))) {
        copy_here(op);
        continue;
      }
      masked.push_back(op);
      for (const Value result : op->results()) is_masked_value_[result.index] = true;
    }
    if (masked.empty()) return;
    const Values results = escaping(source, masked, uses_);
    const auto when_on = [&] {
      for (const Op* op : masked) copy_here(op);
      return map(results);
    };
    bind(results, out.if_(mask_, when_on, [&] { return zeros(results); }));
    for (const Value result : results) is_masked_value_[result.index] = false;
  }

  Values zeros(const Values& like) {
    Values all;
    for (const Value old : like) all.push_back(out.constant(source.type(old), 0));
    return all;
  }

  void predicate_if(const Op& op) {
    const Value condition = map(source.operand(op, 0));
    const Value outer = mask_;
    const auto branch = [&](int number, Value taken) {
      const RegionId region = op.regions[number];
      mask_ = out.apply(bit_and, {outer, taken});
      // A loop that no thread would have entered might never end.
      const Value runs = holds_loop_on_spine(region) ? any_is_on() : out.boolean(true);
      return out.if_(runs, [&] { return rewrite_spine(region); }, [&] { return zeros(op.results()); });
    };
    const Values taken = branch(0, condition);
    const Values skipped = branch(1, out.apply(bit_not, {condition}));
    mask_ = outer;
    for (std::uint32_t k = 0; k < op.result_count; ++k) bind(op.result(k), out.select(condition, taken[k], skipped[k]));
  }

  [[nodiscard]] bool holds_loop_on_spine(RegionId region) const {
    bool found = false;
    source.walk(region, [&](const Op& op) { found |= op.is_loop() && on_spine_(op); });
    return found;
  }

  void rewrite_loop(const Op& op) {
    VotingLoop* outer = std::exchange(voting_, nullptr);
    divergence().diverges(op) ? predicate_loop(op) : copy(op);
    voting_ = outer;
  }

  // The new loop carries the mask, then the old loop's values and index, then the results of those that have left.
  void predicate_loop(const Op& op) {
    const Region& body = source[op.regions[0]];
    const Values operands = map(source.operands(op));
    const bool is_counted = op.code == for_;
    VotingLoop loop{.results = {operands.end() - op.result_count, operands.end()}};
    loop.carried = loop.results;
    if (is_counted) loop.carried.push_back(operands[0]);
    voting_ = &loop;

    const Value outer = mask_;
    const Values last_state = out.while_(loop_state(), [&](const Values& state) {
      const auto results = state.end() - op.result_count;
      mask_ = state[0];
      loop = {{state.begin() + 1, results}, {results, state.end()}};
      bind(source.carried(op), loop.carried);
      const Value index = is_counted ? loop.carried.back() : Value{};
      if (is_counted) {
        bind(body.arguments[0], index);
        leave(out.apply(le, {operands[1], index}), loop.carried);
      }
      loop.carried = rewrite_spine(op.regions[0]);
      if (is_counted) loop.carried.push_back(out.apply(add, index, 1));
      return loop_state();
    });
    mask_ = outer;
    bind(op.results(), std::span(last_state).last(op.result_count));
  }

  [[nodiscard]] Values loop_state() const {
    Values state{mask_};
    state.insert(state.end(), voting_->carried.begin(), voting_->carried.end());
    state.insert(state.end(), voting_->results.begin(), voting_->results.end());
    return state;
  }

  void leave(Value condition, const Values& results) {
    Values& kept = voting_->results;
    for (std::size_t k = 0; k < kept.size(); ++k) kept[k] = out.select(mask_, results[k], kept[k]);
    mask_ = out.apply(bit_and, {mask_, out.apply(bit_not, {condition})});
    out.exit(out.apply(bit_not, {any_is_on()}), loop_state());
  }

  Value any_is_on() {
    if (!flag_) flag_ = out.add_memory(Space::shared, Scalar::i32, 1);
    const Value zero = out.integer(Scalar::i32, 0);
    const Value thread = map(source[loop_.regions[0]].arguments.back());
    out.if_(out.apply(eq, thread, 0), [&] { out.store(flag_, {&zero, 1}, zero); });
    out.emit(barrier, {}, {});
    out.if_(mask_, [&] { out.atomic(bit_or, flag_, {&zero, 1}, out.integer(Scalar::i32, 1)); });
    out.emit(barrier, {}, {});
    const Value any = out.apply(ne, out.load(flag_, {&zero, 1}), 0);
    out.emit(barrier, {}, {});
    return any;
  }

  const Op& loop_;
  Holders on_spine_;
  std::vector<std::uint32_t> uses_;
  Divergence with_all_on_;
  Divergence with_some_off_;

  Value mask_;  ///< None outside the loop.
  VotingLoop* voting_ = nullptr;
  MemoryId flag_;
  /// Whether it is made in the run that is being gathered.
  std::vector<bool> is_masked_value_ = std::vector<bool>(source.values.size());
};

}  // namespace

Function converge_barriers(const Function& task) { return Converger(task, *block_loop(task)).run(); }

}  // namespace raddle::passes
