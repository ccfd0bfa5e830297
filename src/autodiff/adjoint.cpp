// A region is reversed by replaying its ops, without their writes, and then walking back over them. An inner region is
// replayed again when the walk reaches it, so nothing is stored but the carried values of loops. Dead code removal then
// drops whatever part of each replay the derivatives do not need.
#include <algorithm>
#include <map>

#include "autodiff/checkpoints.h"
#include "autodiff/rules.h"
#include "autodiff/transforms.h"
#include "ir/rewriter.h"
#include "passes/blocks/block_ops.h"
#include "passes/effects.h"

namespace raddle::autodiff {
namespace {

using namespace ir;

class Reverser : public Rewriter {
 public:
  Reverser(const Function& function, const Activity& activity, std::vector<Twin>& twins)
      : Rewriter(function),
        activity_(activity),
        gradients_(add_twins(out, activity, twins)),
        adjoints_(function.values.size()) {}

  Function reverse() {
    clear_gradients(Function::body, Space::frame);
    reverse_ops(source[Function::body].ops, {}, {});
    return finish();
  }

 private:
  struct Adjoint {
    int depth = 0;  ///< Where the value was replayed.
    Value sum;      ///< Of the terms from that depth.
    MemoryId cell;  ///< Sums the terms from inner regions.
  };

  /// What replaying a loop leaves for its reversal.
  struct Sweep {
    Checkpoints checkpoints;
    Value turns;
  };

  /// Replays the op.
  void rewrite(const Op& op) override {
    if (activity_.stand_ins().is(StandIn::Kind::visit, source, op)) return copy(op);
    if (op.code == Opcode::parallel || passes::writes_memory(op)) return;
    if (op.code == Opcode::coefficient || is_noted_load(op)) return bind(op.result(), map(source.operand(op, 0)));
    copy(op);
  }

  /// A second derivative must follow the note, since the cell that was loaded has changed.
  [[nodiscard]] bool is_noted_load(const Op& op) const {
    const auto is_load = [&](Value value) { return source.match(value, Opcode::load) != nullptr; };
    return op.code == Opcode::derive_as && std::ranges::all_of(source.operands(op), is_load);
  }

  void clear_gradients(RegionId region, Space space) {
    std::set<std::uint32_t> used;
    source.walk(region, [&](const Op& op) {
      if (op.memory && source[op.memory].space == space && gradients_[op.memory.index]) used.insert(op.memory.index);
    });
    for (const std::uint32_t number : used) {
      const Memory& memory = source.memories[number];
      const Value first = out.integer(Scalar::i32, 0);
      out.for_(first, out.integer(Scalar::i32, memory.layout.span()), [&](Value index) {
        out.store(gradients_[number], Values(memory.layout.axes.size(), index), out.constant(memory.scalar, 0));
      });
    }
  }

  void define(std::span<const Value> values) {
    for (const Value value : values) adjoints_[value.index].depth = out.depth();
  }

  void add(Value value, Value term) {
    if (!term || !activity_.is_active(value)) return;
    Adjoint& adjoint = adjoints_[value.index];
    if (adjoint.depth == out.depth()) {
      adjoint.sum = adjoint.sum ? out.apply(Opcode::add, {adjoint.sum, term}) : term;
      return;
    }
    if (!adjoint.cell) {
      const Scalar type = source.type(value).scalar;
      adjoint.cell = out.add_memory({.space = adjoint.depth == 0 ? Space::frame : Space::local, .scalar = type});
      const Builder::AtDepth ahead(out, adjoint.depth);
      out.store(adjoint.cell, {}, out.constant(type, 0));
    }
    out.atomic(Opcode::add, adjoint.cell, {}, term);
  }

  void add(std::span<const Value> values, const Values& terms) {
    for (std::size_t k = 0; k < values.size(); ++k) add(values[k], terms[k]);
  }

  /// Once every use of the value has been reversed. None stands for 0.
  Value total(Value value) {
    const Adjoint& adjoint = adjoints_[value.index];
    if (adjoint.cell) add(value, out.load(adjoint.cell, {}));
    return adjoint.sum;
  }

  /// `seeds` are the adjoints of what the region gives, by its `yields` or by an exit.
  void reverse_ops(std::span<const OpId> ops, const Values& yields, const Values& seeds) {
    const LocationId outer = out.location;
    const auto is_exit = [&](OpId id) { return source[id].code == Opcode::exit; };
    const std::span<const OpId> head(ops.begin(), std::ranges::find_if(ops, is_exit));
    for (const OpId id : head) {
      out.location = source[id].location;
      source[id].is_loop() ? sweep(source[id]) : rewrite(source[id]);
      define(source[id].results());
    }
    if (head.size() == ops.size()) {
      add(yields, seeds);
    } else {
      const std::span<const Value> exit = source.operands(source[ops[head.size()]]);
      branch(exit[0], [&](int number) {
        number == 0 ? add(exit.subspan(1), seeds) : reverse_ops(ops.subspan(head.size() + 1), yields, seeds);
      });
    }
    for (std::size_t k = head.size(); k-- > 0;) {
      out.location = source[head[k]].location;
      reverse_op(source[head[k]]);
    }
    out.location = outer;
  }

  void branch(Value condition, const std::function<void(int number)>& body) {
    const auto side = [&](int number) {
      return [&, number] {
        body(number);
        return Values{};
      };
    };
    out.if_(map(condition), side(0), side(1));
  }

  void reverse_op(const Op& op) {
    if (op.code == Opcode::if_) return reverse_if(op);
    if (op.code == Opcode::parallel) return reverse_parallel(op);
    if (op.is_loop()) return reverse_loop(op);
    if (activity_.reaches_twin(op)) return reverse_access(op);
    if (is_lanewise(op.code)) apply_chain_rule(op);
  }

  void apply_chain_rule(const Op& op) {
    const Value factor = total(op.result());
    if (!factor) return;
    const Application applied{op.code, map(source.operands(op)), map(op.result())};
    const bool may_be_unchosen = activity_.may_be_unchosen(op.result());
    for (std::uint32_t k = 0; k < op.operand_count; ++k) {
      const Value operand = source.operand(op, k);
      if (!activity_.is_active(operand) || !depends_on(source, op, k)) continue;
      add(operand, out.convert(times_slope(out, applied, k, factor, may_be_unchosen), source.type(operand).scalar));
    }
  }

  void reverse_access(const Op& op) {
    const MemoryId gradient = gradients_[op.memory.index];
    const Values cell = map(source.subscript(op));
    if (op.code == Opcode::load) {
      if (const Value term = total(op.result())) out.atomic(Opcode::add, gradient, cell, term);
      return;
    }
    const Value value = source.operand(op, 0);
    if (op.code == Opcode::atomic) {
      if (op.combiner == Opcode::add) add(value, out.load(gradient, cell));
      return;
    }
    // What the cell held before has no effect past this store. If several iterations store the same value, an exchange
    // gives the gradient to only one of them.
    const Type type = source.type(value);
    Values operands{out.constant(type, 0)};
    if (!activity_.is_active(value)) return out.store(gradient, cell, operands[0]);
    operands.insert(operands.end(), cell.begin(), cell.end());
    const Attributes exchange{.memory = gradient, .combiner = Opcode::replace, .relaxed = Scope::device};
    add(value, out.emit(Opcode::atomic, {&type, 1}, operands, exchange).result());
  }

  Values totals(std::span<const Value> values) {
    Values all;
    for (const Value value : values) all.push_back(total(value));
    return all;
  }

  void reverse_if(const Op& op) {
    const Values seeds = totals(op.results());
    branch(source.operand(op, 0), [&](int number) {
      const Region& region = source[op.regions[number]];
      reverse_ops(region.ops, region.yields, seeds);
    });
  }

  void reverse_parallel(const Op& op) {
    LoopHints hints = LoopHints::unpack(op.immediate);
    hints.concurrent = false;
    out.parallel(map(source.operands(op)), hints, [&](const Values& indices) {
      bind(source[op.regions[0]].arguments, indices);
      clear_gradients(op.regions[0], Space::local);
      reverse_ops(source[op.regions[0]].ops, {}, {});
    });
  }

  /// Replays a turn whose arguments are bound, and gives its yields.
  Values replay_turn(const Op& loop, const std::function<void(const Op& exit)>& at_exit) {
    const LocationId outer = out.location;
    for (const OpId id : source[loop.regions[0]].ops) {
      out.location = source[id].location;
      source[id].code == Opcode::exit ? at_exit(source[id]) : rewrite(source[id]);
    }
    out.location = outer;
    return map(source[loop.regions[0]].yields);
  }

  void enter_turn(const Op& loop, Value turn, const Values& state) {
    bind(source.carried(loop), state);
    if (loop.code != Opcode::for_) return;
    bind(source[loop.regions[0]].arguments[0], out.apply(Opcode::add, {map(source.operand(loop, 0)), turn}));
  }

  /// Replays a loop, saving its state and counting its turns, of which the last may be cut short.
  void sweep(const Op& loop) {
    const bool is_counted = loop.code == Opcode::for_;
    const Values bounds = map(source.operands(loop).first(is_counted ? 2 : 0));
    const Value zero = out.integer(is_counted ? out.type(bounds[0]) : Scalar::i32, 0);
    const Value length = is_counted ? out.apply(Opcode::sub, {out.apply(Opcode::max, bounds), bounds[0]}) : Value{};
    const std::int64_t most_turns = (length ? out.range(length) : Interval::of(Scalar::i32)).high;

    Values initial = map(source.operands(loop).last(loop.result_count));
    const Checkpoints checkpoints(out, initial, std::max<std::int64_t>(most_turns, 0));
    initial.push_back(zero);
    bool exits = false;
    const Values results = emit_loop(loop, initial, [&](const Values& carried) {
      const Value index = is_counted ? map(source[loop.regions[0]].arguments[0]) : Value{};
      const Value turn = is_counted ? out.apply(Opcode::sub, {index, bounds[0]}) : carried.back();
      const auto counted = [&](Values state) {
        state.push_back(out.apply(Opcode::add, turn, 1));
        return state;
      };
      bind(source.carried(loop), carried);
      checkpoints.save(turn, map(source.carried(loop)));
      return counted(replay_turn(loop, [&](const Op& exit) {
        exits = true;
        out.exit(map(source.operand(exit, 0)), counted(map(source.operands(exit).subspan(1))));
      }));
    });
    bind(loop.results(), results);
    sweeps_.emplace(&loop, Sweep{checkpoints, length && !exits ? length : results.back()});
  }

  void reverse_loop(const Op& loop) {
    const Sweep& sweep = sweeps_.at(&loop);
    const Region& body = source[loop.regions[0]];
    // Only the active values carry adjoints.
    const auto packed = [&](std::span<const Value> values) {
      Values some;
      for (const Value value : values) {
        if (!activity_.is_active(value)) continue;
        const Value sum = total(value);
        some.push_back(sum ? sum : out.constant(source.type(value), 0));
      }
      return some;
    };
    const auto unpacked = [&](const Values& some) {
      Values all;
      auto next = some.begin();
      for (const Value result : loop.results()) all.push_back(activity_.is_active(result) ? *next++ : Value{});
      return all;
    };
    const auto advance = [&](Value turn, const Values& state) {
      enter_turn(loop, turn, state);
      return replay_turn(loop, [](const Op& /*exit*/) {});
    };
    const auto step_back = [&](Value undone, const Values& seeds) {
      const Value turn = out.apply(Opcode::sub, {out.apply(Opcode::sub, sweep.turns, 1), undone});
      enter_turn(loop, turn, sweep.checkpoints.recall(turn, out.apply(Opcode::eq, undone, 0), advance));
      define(source.carried(loop));
      reverse_ops(body.ops, body.yields, unpacked(seeds));
      return packed(source.carried(loop));
    };
    const Values last = packed(loop.results());
    const Values first = out.for_(out.integer(out.type(sweep.turns), 0), sweep.turns, last, step_back);
    add(source.operands(loop).last(loop.result_count), unpacked(first));
  }

  const Activity& activity_;
  std::vector<MemoryId> gradients_;
  std::vector<Adjoint> adjoints_;
  std::map<const Op*, Sweep> sweeps_;
};

}  // namespace

Function make_adjoint(const Function& function, const Activity& activity, std::vector<Twin>& twins) {
  function.walk(Function::body, [&](const Op& op) {
    if (op.code != Opcode::parallel || !passes::runs_in_blocks(function, op)) return;
    refuse(function, op, "blocks of threads in reverse mode; give the kernel its own gradient");
  });
  return Reverser(function, activity, twins).reverse();
}

}  // namespace raddle::autodiff
