// Each iteration appends to logs of its own, one for each type. Its place in them is an ordinary variable, which the
// adjoint's replays and checkpoints carry like any other.
#include "autodiff/notes.h"

#include <algorithm>
#include <map>

#include "autodiff/transforms.h"
#include "ir/rewriter.h"

namespace raddle::autodiff {

using namespace ir;

/// Makes the player, the recorder or the rehearser, with the same slots.
class NoteTaker::Scribe : public Rewriter {
 public:
  enum class Task : std::uint8_t { play, record, rehearse };

  Scribe(const NoteTaker& plan, Task task)
      : Rewriter(plan.function_), plan_(plan), records_(task != Task::play), rehearses_(task == Task::rehearse) {
    source.walk(Function::body, [&](const Op& op) {
      if (!op.memory || source[op.memory].space != Space::argument) return;
      const bool draws_ticket = op.code == Opcode::atomic && plan.order_.effects().is_used(op.result());
      if (draws_ticket || plan.logged_.contains(&op)) rewritten_groups_.insert(source[op.memory].alias_group);
      if (plan.stand_ins_.deactivates(source, op)) deactivated_.push_back(plan.stand_ins_.find(source, op));
    });
    probes_ =
        add_argument(out, {.scalar = Scalar::u64, .layout = Layout::row_major(std::array{std::ssize(source.ops)})});
    for (const std::uint32_t variable : plan.variables_) {
      variables_[variable] = add_argument(out, source.memories[variable]);
      notes_.variables.push_back(out.function().memories.back().slot);
    }
    add_logs();
  }

  Notes make() {
    open_logs();
    rewrite_ops(Function::body);
    close_logs();
    notes_.recorder = finish();
    return std::move(notes_);
  }

 private:
  struct Log {
    MemoryId cells;
    MemoryId count;
    std::int64_t first_demand = 0;
  };

  [[nodiscard]] bool is_listed(const Op& loop) const {
    return plan_.logged_.contains(plan_.stand_ins_.visit_in(source, loop));
  }

  void add_logs() {
    std::int64_t demands = 0;
    for (const OpId id : source[Function::body].ops) {
      const Op* loop = source[id].code == Opcode::parallel ? &source[id] : nullptr;
      const auto add_log = [&](const Op& op) {
        if (!plan_.logged_.contains(&op)) return;
        const Scalar type = op.result_count > 0 ? source.type(op.result()).scalar : Scalar::i32;
        Log& log = logs_[loop][type];
        if (log.cells) return;
        const std::size_t rank = loop == nullptr ? 0 : is_listed(*loop) ? 1 : loop->operand_count / 2;
        const std::vector<Layout::Axis> axes(1 + rank, {.digits = {{dynamic, dynamic}}});
        log = {add_argument(out, {.scalar = type, .layout = {axes}}),
               out.add_memory({.space = loop != nullptr ? Space::local : Space::frame, .scalar = Scalar::i32}),
               demands};
        notes_.logs.push_back(out.function()[log.cells].slot);
        demands += std::ssize(axes);
      };
      add_log(source[id]);
      for (const RegionId region : source[id].owned_regions()) source.walk(region, add_log);
    }
    demand_ = add_argument(out, {.scalar = Scalar::i32, .layout = Layout::row_major({&demands, 1})});
    notes_.demand = out.function()[demand_].slot;
    if (!records_) return;
    for (std::int64_t k = 0; k < demands; ++k) out.store(demand_, Values{number(k)}, number(0));
  }

  Value number(std::int64_t value) { return out.integer(Scalar::i32, value); }

  void open_logs() {
    for (const auto& [type, log] : logs_[loop_]) out.store(log.count, {}, number(0));
  }

  void close_logs() {
    for (const auto& [type, log] : logs_[loop_]) demand(log.first_demand, out.load(log.count, {}));
  }

  void demand(std::int64_t which, Value extent) {
    const Value clipped = out.apply(Opcode::min, extent, Interval::of(Scalar::i32).high);
    if (records_) out.atomic(Opcode::max, demand_, Values{number(which)}, out.convert(clipped, Scalar::i32));
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::parallel) return rewrite_parallel(op);
    if (plan_.stand_ins_.is(StandIn::Kind::visit, source, op)) return;
    if (rehearses_ && is_already_written(op)) return;
    const auto variable = variables_.find(op.memory.index);
    Op moved = op;
    if (records_ && variable != variables_.end()) moved.memory = variable->second;
    copy(moved);
    if (records_) {
      if (plan_.logged_.contains(&op)) append(map(op.result()));
    } else if (is_lost(op)) {
      const Value noted = recall(op);
      const bool has_slope = op.code == Opcode::load && is_float(out.type(noted).scalar);
      bind(op.result(), has_slope ? out.apply(Opcode::derive_as, {noted, map(op.result())}) : noted);
    }
  }

  void rewrite_parallel(const Op& loop) {
    const Op* mark = plan_.stand_ins_.visit_in(source, loop);
    if (!records_ && mark != nullptr && (is_listed(loop) || plan_.order_.is_restructured(*mark))) {
      return play_list(loop, *mark);
    }
    const Values bounds = map(source.operands(loop));
    for (const auto& [type, log] : logs_[&loop]) {
      for (std::int64_t axis = 0; mark == nullptr && 2 * axis < std::ssize(bounds); ++axis) {
        demand(log.first_demand + 1 + axis, out.apply(Opcode::sub, {bounds[(2 * axis) + 1], bounds[2 * axis]}));
      }
    }
    out.parallel(bounds, LoopHints::unpack(loop.immediate), [&](const Values& indices) {
      bind(source[loop.regions[0]].arguments, indices);
      if (mark != nullptr) copy(*mark);
      rewrite_iteration(loop, [&] {
        if (is_listed(loop)) return join_list(indices);
        for (std::size_t axis = 0; axis < indices.size(); ++axis) {
          place_.push_back(out.apply(Opcode::sub, {indices[axis], bounds[2 * axis]}));
        }
      });
    });
  }

  /// `start` finds its place in the logs.
  void rewrite_iteration(const Op& loop, const std::function<void()>& start) {
    loop_ = &loop;
    open_logs();
    start();
    rewrite_ops(loop.regions[0]);
    close_logs();
    loop_ = nullptr;
    place_.clear();
  }

  /// The cell of the demands that counts a listed loop's iterations.
  Values list_length(const Op& loop) { return {number(logs_[&loop].at(Scalar::i32).first_demand + 1)}; }

  void join_list(const Values& indices) {
    place_ = {out.atomic(Opcode::add, demand_, list_length(*loop_), number(1))};
    for (const auto& [type, log] : logs_[loop_]) {
      if (type != Scalar::i32) demand(log.first_demand + 1, out.apply(Opcode::add, place_[0], 1));
    }
    for (const Value index : indices) append(index);
  }

  void play_list(const Op& loop, const Op& mark) {
    const Value length = is_listed(loop) ? out.load(demand_, list_length(loop)) : probe(mark, Scalar::i32);
    out.parallel(Values{number(0), length}, {}, [&](const Values& place) {
      rewrite_iteration(loop, [&] {
        place_ = place;
        for (const Value index : source[loop.regions[0]].arguments) {
          bind(index, is_listed(loop) ? next_in_log(Scalar::i32) : probe(mark, Scalar::i32));
        }
      });
    });
  }

  /// The adjoint takes such an array as it finds it, so the notes must not see it written a second time.
  [[nodiscard]] bool is_already_written(const Op& op) const {
    const StandIn* target = plan_.stand_ins_.find(source, op);
    const auto is_in = [&](const StandIn* level) { return target != nullptr && target->shares_tree(*level); };
    if (target != nullptr && (target->is_inert() || std::ranges::any_of(deactivated_, is_in))) return false;
    return passes::writes_memory(op) && source[op.memory].space == Space::argument &&
           !rewritten_groups_.contains(source[op.memory].alias_group);
  }

  [[nodiscard]] bool is_lost(const Op& op) const {
    if (op.code != Opcode::load) return op.code == Opcode::atomic || op.code == Opcode::global_thread;
    return source[op.memory].space != Space::argument || plan_.order_.is_overwritten(op);
  }

  /// Gives the subscript of the log's next cell, and moves past it.
  Values advance(const Log& log) {
    Values cell{out.atomic(Opcode::add, log.count, {}, number(1))};
    cell.insert(cell.end(), place_.begin(), place_.end());
    return cell;
  }

  void append(Value value) {
    const Log& log = logs_[loop_].at(out.type(value).scalar);
    const Values cell = advance(log);
    Value fits = out.boolean(true);
    for (std::uint32_t axis = 0; axis < cell.size(); ++axis) {
      const Value extent = out.param(out.type(cell[axis]).scalar, out.function()[log.cells].extent_slot(axis));
      fits = out.apply(Opcode::bit_and, {fits, out.apply(Opcode::lt, {cell[axis], extent})});
    }
    out.if_(fits, [&] { out.store(log.cells, cell, value); });
  }

  Value recall(const Op& op) {
    const Scalar type = source.type(op.result()).scalar;
    if (plan_.logged_.contains(&op)) return next_in_log(type);
    if (op.code == Opcode::load && variables_.contains(op.memory.index) && !plan_.order_.is_overwritten(op)) {
      return out.load(variables_.at(op.memory.index), map(source.subscript(op)));
    }
    return probe(op, type);
  }

  Value next_in_log(Scalar type) {
    const Log& log = logs_[loop_].at(type);
    return out.load(log.cells, advance(log));
  }

  Value probe(const Op& op, Scalar type) {
    return out.convert(out.load(probes_, Values{number(&op - source.ops.data())}), type);
  }

  const NoteTaker& plan_;
  bool records_;
  bool rehearses_;
  std::set<std::uint32_t> rewritten_groups_;  ///< Of the arguments that a rehearsal writes.
  std::vector<const StandIn*> deactivated_;   ///< A rehearsal builds their trees anew.
  Notes notes_;
  MemoryId probes_;  ///< In the first slot after the function's own. A probe's subscript is its op.
  MemoryId demand_;
  std::map<std::uint32_t, MemoryId> variables_;
  std::map<const Op*, std::map<Scalar, Log>> logs_;  ///< By parallel loop; serial code has null.
  const Op* loop_ = nullptr;
  Values place_;  ///< Of its iteration, in its logs.
};

Function NoteTaker::player() const { return Scribe(*this, Scribe::Task::play).make().recorder; }

bool NoteTaker::learn_from(const Function& adjoint) {
  bool has_probes = false;
  adjoint.walk(Function::body, [&](const Op& probe) {
    if (probe.code != Opcode::load || adjoint[probe.memory].slot != function_.slot_count) return;
    if (adjoint[probe.memory].space != Space::argument) return;
    has_probes = true;
    const Op& op = function_.ops[adjoint.constant(adjoint.operand(probe, 0)).value_or(0)];
    if (op.code == Opcode::load && function_[op.memory].space == Space::frame && !order_.is_overwritten(op)) {
      variables_.insert(op.memory.index);
    } else {
      logged_.insert(&op);
    }
  });
  for (const OpId id : function_[Function::body].ops) {
    const Op* mark = stand_ins_.visit_in(function_, function_[id]);
    if (mark == nullptr) continue;
    function_.walk(function_[id].regions[0], [&](const Op& op) {
      if (logged_.contains(&op)) logged_.insert(mark);
    });
  }
  return has_probes;
}

std::optional<Notes> NoteTaker::finish() const {
  if (logged_.empty() && variables_.empty()) return std::nullopt;
  Notes notes = Scribe(*this, Scribe::Task::record).make();
  notes.rehearser = Scribe(*this, Scribe::Task::rehearse).make().recorder;
  return notes;
}

}  // namespace raddle::autodiff
