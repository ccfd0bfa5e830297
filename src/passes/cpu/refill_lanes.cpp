// Each lane is a small machine, whose state is its stage and the values that cross from one stage to another. One
// uniform loop takes the lanes through the stages, under masks. The inner loop pauses once half of its lanes have left,
// so that those can go on to their next turn, or their next iteration, and join it again.
#include "passes/cpu/refill_lanes.h"

#include <unordered_map>

#include "ir/rewriter.h"
#include "passes/blocks/block_ops.h"
#include "passes/cpu/refill_plan.h"
#include "passes/effects.h"
#include "passes/formulae.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;
using Run = RefillPlan::Run;

/// A gang shares out a piece of a row. Lanes idle only at its end, so pieces are long unless workers would lack them.
constexpr int most_gangs_in_piece = 32;
constexpr int least_pieces_for_worker = 8;

enum class Stage : std::uint8_t { idle, head, inner, tail, epilogue };

class Refiller : public Rewriter {
 public:
  Refiller(const Function& task, const Op& loop, RefillPlan plan, int width, int workers)
      : Rewriter(task),
        loop_(loop),
        plan_(std::move(plan)),
        width_(width),
        workers_(workers),
        uses_(count_uses(task)),
        index_(task[loop.regions[0]].arguments.back()) {
    keep({index_});
    for (const Op* nested : {plan_.outer, plan_.inner}) {
      if (nested != nullptr) keep(source[nested->regions[0]].arguments);
    }
    for (const Run* run : {&plan_.prologue, &plan_.head}) keep(escaping(source, *run, uses_));
  }

 private:
  /// A value for each of `kept_`, and then the stage.
  using State = Values;

  void keep(const Values& values) {
    for (const Value value : values) {
      places_[value.index] = kept_.size();
      kept_.push_back(value);
    }
  }

  void rewrite(const Op& op) override {
    if (&op != &loop_) return copy(op);
    Values bounds = map(source.operands(op));
    const std::vector<LoopAxis> axes = axes_of(out, bounds);
    const LoopAxis& row = axes.back();
    const Value affordable =
        out.apply(div, product_of_extents(out, axes), std::int64_t{width_} * workers_ * least_pieces_for_worker);
    const Value length = out.apply(mul, out.apply(min, out.apply(max, affordable, 1), most_gangs_in_piece), width_);
    const Value pieces = out.apply(div, {out.apply(add, {row.extent, out.apply(add, length, -1)}), length});
    bounds.resize(bounds.size() - 2);
    bounds.insert(bounds.end(), {out.integer(Scalar::i64, 0), pieces, number(0), number(width_)});

    out.parallel(bounds, LoopHints::unpack(op.immediate), [&](const Values& indices) {
      const std::size_t earlier = axes.size() - 1;
      bind(std::span(source[op.regions[0]].arguments).first(earlier), indices);
      const Value skipped = out.apply(mul, {indices[earlier], length});
      const Value count = out.apply(min, {out.apply(sub, {row.extent, skipped}), length});
      emit_piece(advanced(row.begin, skipped), out.convert(count, Scalar::i32), indices.back());
    });
  }

  void emit_piece(Value first, Value count, Value lane) {
    const Value one = out.integer(Scalar::u64, 1);
    const Value lanes_below = out.apply(sub, {out.apply(shl, {one, out.convert(lane, Scalar::u64)}), one});
    Values initial;
    for (const Value value : kept_) initial.push_back(out.constant(source.type(value), 0));
    initial.insert(initial.end(), {stage(Stage::idle), number(0)});

    out.while_(initial, [&](const Values& carried) {
      const Value taken = carried.back();
      State state(carried.begin(), carried.end() - 1);
      step(state, is_at(state, Stage::epilogue), [&] { return finish_iteration(state); });

      const Value is_idle = is_at(state, Stage::idle);
      const Value idlers = ballot(is_idle);
      const Value ours = out.apply(add, {taken, count_of(out.apply(bit_and, {idlers, lanes_below}))});
      step(state, out.apply(bit_and, {is_idle, out.apply(lt, {ours, count})}),
           [&] { return start_iteration(state, advanced(first, ours)); });
      out.exit(is_none(out.apply(bit_not, {is_at(state, Stage::idle)})), carried);

      step(state, is_at(state, Stage::head), [&] { return start_turn(state); });
      // Lanes that left in the head are refilled before the heavy part.
      const Value is_full = is_none(is_at(state, Stage::epilogue));
      if (plan_.inner != nullptr) {
        step(state, out.apply(bit_and, {is_full, is_at(state, Stage::inner)}), [&] { return run_inner(state); });
      }
      step(state, out.apply(bit_and, {is_full, is_at(state, Stage::tail)}), [&] { return finish_turn(state); });
      state.push_back(out.apply(add, {taken, count_of(idlers)}));
      return state;
    });
  }

  void step(State& state, Value is_ready, const std::function<State()>& advance) {
    bind(kept_, state);
    state = out.if_(is_ready, advance, [&] { return state; });
  }

  State start_iteration(State state, Value index) {
    bind(index_, state[places_.at(index_.index)] = index);
    for (const Op* op : plan_.prologue) copy_here(*op);
    save(state, escaping(source, plan_.prologue, uses_));
    return enter(std::move(state), *plan_.outer, Stage::head);
  }

  State start_turn(const State& state) {
    const auto turn = [&] {
      return run_until_exit(state, plan_.head, [&](State next) {
        save(next, escaping(source, plan_.head, uses_));
        return plan_.inner != nullptr ? enter(std::move(next), *plan_.inner, Stage::inner) : at(next, Stage::tail);
      });
    };
    return out.if_(has_counted_out(*plan_.outer), [&] { return at(state, Stage::epilogue); }, turn);
  }

  State run_inner(State state) {
    const Op& loop = *plan_.inner;
    const Values& arguments = source[loop.regions[0]].arguments;
    const auto members = [&] { return count_of(ballot(out.boolean(true))); };
    const auto with_stage = [&](Values values, Stage next) {
      values.push_back(stage(next));
      return values;
    };
    const Value too_few = out.apply(shr, members(), 1);
    const Values last = out.while_(with_stage(map(arguments), Stage::inner), [&](const Values& carried) {
      bind(arguments, carried);
      out.exit(out.apply(le, {members(), too_few}), with_stage(map(arguments), Stage::inner));
      if (loop.code == for_) out.exit(has_counted_out(loop), with_stage(map(arguments), Stage::tail));
      for (const OpId id : source[loop.regions[0]].ops) {
        const Op& op = source[id];
        if (op.code != exit) {
          copy_here(op);
          continue;
        }
        const Values results = next_arguments(loop, source.operands(op).subspan(1));
        out.exit(map(source.operand(op, 0)), with_stage(results, Stage::tail));
      }
      return with_stage(next_arguments(loop, source[loop.regions[0]].yields), Stage::inner);
    });
    assign(state, arguments, last);
    state.back() = last.back();
    return state;
  }

  State finish_turn(const State& state) {
    if (plan_.inner != nullptr) bind_results(*plan_.inner);
    return run_until_exit(state, plan_.tail, [&](State next) {
      const Region& turn = source[plan_.outer->regions[0]];
      assign(next, turn.arguments, next_arguments(*plan_.outer, turn.yields));
      return at(next, Stage::head);
    });
  }

  State finish_iteration(const State& state) {
    bind_results(*plan_.outer);
    for (const Op* op : plan_.epilogue) copy_here(*op);
    return at(state, Stage::idle);
  }

  /// Ops of the outer loop's body. `finish` gives the state of a lane that takes none of their exits.
  State run_until_exit(const State& state, std::span<const Op* const> run, const std::function<State(State)>& finish) {
    for (; !run.empty() && run.front()->code != exit; run = run.subspan(1)) copy_here(*run.front());
    if (run.empty()) return finish(state);
    const std::span<const Value> operands = source.operands(*run.front());
    State left = at(state, Stage::epilogue);
    assign(left, source.carried(*plan_.outer), map(operands.subspan(1)));
    return out.if_(
        map(operands[0]), [&] { return left; }, [&] { return run_until_exit(state, run.subspan(1), finish); });
  }

  // A `for` is a `while` whose first argument counts.

  State enter(State state, const Op& loop, Stage next) {
    Values initial = map(source.operands(loop));
    if (loop.code == for_) initial.erase(initial.begin() + 1);
    assign(state, source[loop.regions[0]].arguments, initial);
    return at(state, next);
  }

  Value has_counted_out(const Op& loop) {
    if (loop.code != for_) return out.boolean(false);
    return out.apply(le, {map(source.operand(loop, 1)), map(source[loop.regions[0]].arguments[0])});
  }

  Values next_arguments(const Op& loop, std::span<const Value> carried) {
    Values next = map(carried);
    if (loop.code == for_) next.insert(next.begin(), out.apply(add, map(source[loop.regions[0]].arguments[0]), 1));
    return next;
  }

  void bind_results(const Op& loop) { bind(loop.results(), map(source.carried(loop))); }

  void assign(State& state, std::span<const Value> kept, const Values& values) const {
    for (std::size_t k = 0; k < kept.size(); ++k) state[places_.at(kept[k].index)] = values[k];
  }
  void save(State& state, const Values& kept) { assign(state, kept, map(kept)); }
  State at(State state, Stage next) {
    state.back() = stage(next);
    return state;
  }

  void copy_here(const Op& op) {
    out.location = op.location;
    copy(op);
  }

  Value number(int value) { return out.integer(Scalar::i32, value); }
  Value stage(Stage which) { return number(static_cast<int>(which)); }
  Value is_at(const State& state, Stage which) { return out.apply(eq, {state.back(), stage(which)}); }
  Value advanced(Value index, Value by) { return out.apply(add, {index, out.convert(by, out.type(index).scalar)}); }
  Value ballot(Value vote) { return out.emit(subgroup_ballot, std::array<Type, 1>{Scalar::u64}, {&vote, 1}).result(); }
  Value is_none(Value vote) { return out.apply(eq, ballot(vote), 0); }
  Value count_of(Value lanes) { return out.convert(out.apply(popcount, {lanes}), Scalar::i32); }

  const Op& loop_;
  RefillPlan plan_;
  int width_;
  int workers_;
  std::vector<std::uint32_t> uses_;
  Value index_;
  Values kept_;
  std::unordered_map<std::uint32_t, std::size_t> places_;
};

}  // namespace

std::optional<Function> refill_lanes(const Function& task, const Op& loop, int width, int workers) {
  std::optional<RefillPlan> plan = plan_refill(task, loop, width);
  if (!plan) return std::nullopt;
  return Refiller(task, loop, std::move(*plan), width, workers).run();
}

}  // namespace raddle::passes
