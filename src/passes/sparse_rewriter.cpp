#include "passes/sparse_rewriter.h"

#include <algorithm>

#include "lang/notation.h"
#include "lib/statements.h"
#include "passes/effects.h"
#include "passes/ownership.h"

namespace raddle::passes {

using namespace ir;
using namespace lang::notation;
using lang::Expr;
using lib::int32;
using lib::Position;
using lib::Scalars;
using lib::SparseCells;
using lib::SparsePlan;
using Role = SparseMeaning::Role;

SparseRewriter::SparseRewriter(const Function& function, lang::Context& trace,
                               const std::map<std::uint32_t, SparseMeaning>& meanings, bool on_gpu)
    : Rewriter(function), context(out, {.device = trace.settings.device}), on_gpu(on_gpu), meanings_(meanings) {
  context.take_reports(trace);
  for (const auto& [memory, meaning] : meanings) {
    const auto add_array = [this, plan = meaning.plan](int array) {
      const SparsePlan::Array& part = plan->arrays[array];
      return captures_.emplace_back(plan, array, context.add_field(part.element, layout_of(part))).reference;
    };
    if (std::ranges::find(plans, meaning.plan) == plans.end()) plans.push_back(meaning.plan);
    trees.try_emplace(meaning.plan, *meaning.plan, add_array, on_gpu);
    if (meaning.role != Role::freeze) continue;
    for (const int member : meaning.members) frozen_.emplace(meaning.plan, member);
  }
}

SparseKernel SparseRewriter::lower(lang::Context& trace) {
  rewrite_ops(Function::body);
  if (!source[Function::body].ops.empty()) out.location = source[source[Function::body].ops.back()].location;
  end_task();
  trace.take_reports(context);
  return {finish(), std::move(captures_)};
}

const SparseMeaning* SparseRewriter::meaning_of(const Op& op) const {
  const auto found = op.memory ? meanings_.find(op.memory.index) : meanings_.end();
  return found == meanings_.end() ? nullptr : &found->second;
}

void SparseRewriter::rewrite(const Op& op) {
  if (const SparseMeaning* meaning = meaning_of(op)) return lower(op, *meaning);
  if (op.code == Opcode::parallel) return rewrite_parallel(op);
  if (op.code == Opcode::routine) return rewrite_routine(op);
  if (op.is_loop()) anticipate(op);
  copy(op);
  if (op.code == Opcode::call) note_call();
}

/// What a loop does on one turn bears on what comes earlier in the next.
void SparseRewriter::anticipate(const Op& loop) {
  source.walk(loop.regions[0], [&](const Op& op) {
    if (op.code == Opcode::call) note_call();
    const SparseMeaning* meaning = meaning_of(op);
    if (meaning == nullptr || !writes_memory(op)) return;
    SparseCells& tree = trees.at(meaning->plan);
    const bool clears = op.code == Opcode::store && source.constant(source.operand(op, 0)) == 0;
    clears && meaning->role != Role::field ? tree.note_deactivation() : tree.note_activation();
  });
}

void SparseRewriter::note_call() {
  for (auto& [plan, tree] : trees) {
    tree.note_deactivation();
    tree.littered.insert(littered_by_calls_[plan].begin(), littered_by_calls_[plan].end());
  }
}

void SparseRewriter::rewrite_routine(const Op& routine) {
  note_call();
  copy(routine);
  note_call();
  for (const auto& [plan, tree] : trees) littered_by_calls_[plan] = tree.littered;
}

void SparseRewriter::end_task() {
  for (const SparsePlan* plan : plans) {
    SparseCells& tree = trees.at(plan);
    for (const int pool : std::exchange(tree.littered, {})) tree.pools.collect(pool);
    tree.forget();
  }
}

void SparseRewriter::rewrite_parallel(const Op& loop) {
  end_task();
  find_owned(loop);
  stencils_ = Stencils(source, loop.regions[0], [&](const Op& op) {
    const SparseMeaning* meaning = meaning_of(op);
    return meaning != nullptr && meaning->role == Role::field ? meaning->plan->levels[meaning->level].axes.size() : 0;
  });
  rewrite_loop(loop);
  owned_.clear();
  end_task();
}

/// Once lowered, the subscripts no longer show that an iteration keeps to its own cell.
void SparseRewriter::find_owned(const Op& loop) {
  std::map<Member, std::vector<const Op*>> accesses;
  bool sees_all = true;
  source.walk(loop.regions[0], [&](const Op& op) {
    sees_all &= op.code != Opcode::call && !is_opaque(source, op);
    const SparseMeaning* meaning = meaning_of(op);
    if (meaning == nullptr || meaning->role != Role::field) return;
    for (const int member : meaning->members) accesses[{meaning->plan, member}].push_back(&op);
  });
  for (const auto& [member, ops] : accesses) {
    if (sees_all && find_ownership(source, loop, ops)) owned_.insert(member);
  }
}

Scalars SparseRewriter::indices_of(const Op& op, const SparseCells& tree, int level) {
  const SparsePlan::Level& node = tree.plan.levels[level];
  Scalars indices(node.shape.size(), int32(0));
  for (std::size_t number = 0; number < node.axes.size(); ++number) {
    const Expr index = context.wrap(map(source.subscript(op)[number]));
    indices[node.axes[number]] = index - source[op.memory].layout.axes[number].origin;
  }
  return indices;
}

Position SparseRewriter::position_of(const Op& op, const SparseCells& tree, int level) {
  const SparsePlan::Level& node = tree.plan.levels[level];
  Position at = tree.position(level, indices_of(op, tree, level));
  const std::vector<Stencils::Reach> stencil = stencils_.around(op);
  if (!stencil.empty()) at.brackets.assign(node.shape.size(), {int32(0), int32(0)});
  for (std::size_t number = 0; number < stencil.size(); ++number) {
    const int axis = node.axes[number];
    const auto& [base, offsets] = stencil[number];
    const auto index = [&, from = context.wrap(map(base))](std::int64_t offset) {
      return lib::limited(from + offset, node.shape[axis] - 1);
    };
    at.brackets[axis] = {index(offsets.low), index(offsets.high), offsets.high - offsets.low};
  }
  return at;
}

void SparseRewriter::lower(const Op& op, const SparseMeaning& meaning) {
  SparseCells& tree = trees.at(meaning.plan);
  const int level = meaning.level;
  const auto give = [&](const Expr& result) { bind(op.result(), lang::Context::unwrap(result)); };
  switch (meaning.role) {
    case Role::field:
      return lower_field(op, meaning, tree);
    case Role::activity: {
      const Position at = position_of(op, tree, level);
      if (op.code == Opcode::load) return give(tree.is_active(level, at));
      if (source.constant(source.operand(op, 0)) == 0) return tree.deactivate(level, at);
      tree.activate(level, at);
      return;
    }
    case Role::lengths: {
      const int owner = tree.plan.owner(level);
      if (op.code == Opcode::atomic) return give(tree.append(level, indices_of(op, tree, owner)));
      const Position at = position_of(op, tree, owner);
      return op.code == Opcode::load ? give(tree.length(level, at)) : tree.clear(level, at);
    }
    case Role::empty:
      end_task();
      return tree.pools.empty(level);
    default:
      return;
  }
}

void SparseRewriter::lower_field(const Op& op, const SparseMeaning& meaning, SparseCells& tree) {
  if (op.code != Opcode::load && op.code != Opcode::store && op.code != Opcode::atomic &&
      op.code != Opcode::address_of) {
    lang::fail(ErrorKind::type, "a matrix cannot be loaded from a sparse field or stored in one; copy it first");
  }
  const bool has_component_axis = source.subscript(op).size() > tree.plan.levels[meaning.level].axes.size();
  Value component = has_component_axis ? map(source.subscript(op).back()) : Value{};
  if (meaning.component != SparsePlan::none) component = out.integer(Scalar::i32, meaning.component);
  Expr result = zero_for(op);
  if (meaning.members.size() == 1 && tree.plan.arrays[meaning.members[0]].element.shape.rank > 0) {
    result = access(op, tree, meaning.members[0], component);
  } else {
    for (int number = 0; const int member : meaning.members) {
      const Expr is_wanted = component ? equal(context.wrap(component), number++) : lang::boolean(true);
      result = lib::either(is_wanted, [&] { return access(op, tree, member, {}); }, result);
    }
  }
  if (op.result_count > 0) bind(op.result(), lang::Context::unwrap(result));
}

Expr SparseRewriter::zero_for(const Op& op) const {
  return lang::integer(op.result_count > 0 ? source.type(op.result()).scalar : Scalar::i32, 0);
}

Expr SparseRewriter::access(const Op& op, SparseCells& tree, int member, Value component) {
  const int level = tree.plan.arrays[member].level;
  const SparsePlan::Level& node = tree.plan.levels[level];
  const MemoryId memory = tree.pools.array(member).memory();
  const bool is_owned = owned_.contains({&tree.plan, member});
  const auto on = [&](const Expr& cell) { return repeat(op, memory, cell, component, is_owned); };
  if (op.code == Opcode::load) return read(op, tree, level, on);
  if (op.code == Opcode::atomic && op.combiner == Opcode::keep) return SparseRewriter::read(op, tree, level, on);

  const Position at = position_of(op, tree, level);
  if (frozen_.contains({&tree.plan, member})) {
    const Expr cell = tree.find(level, at);
    return lib::either(tree.is_active(level, at), [&] { return on(cell); }, zero_for(op));
  }
  const Expr cell = activate(op, tree, level, at);
  if (node.pool == SparsePlan::root) return lib::either(at.in_range, [&] { return on(cell); }, zero_for(op));
  return where(at.in_range, on(cell), zero_for(op));
}

/// The same access, to a real array.
Expr SparseRewriter::repeat(const Op& op, MemoryId memory, const Expr& cell, Value component, bool is_owned) {
  Values subscript{lang::Context::unwrap(cell)};
  if (component) subscript.push_back(component);
  Values operands = map(source.data(op));
  if (op.code == Opcode::atomic && is_owned) {
    const Value old = out.load(memory, subscript);
    if (op.combiner != Opcode::keep) out.store(memory, subscript, out.combine(op.combiner, old, operands));
    return context.wrap(old);
  }
  operands.insert(operands.end(), subscript.begin(), subscript.end());
  Attributes attributes = op;
  attributes.memory = memory;
  const Type result = zero_for(op).scalar();
  const Values results = out.emit(op.code, {&result, op.result_count}, operands, attributes).results();
  return results.empty() ? zero_for(op) : context.wrap(results[0]);
}

Expr SparseRewriter::read(const Op& op, SparseCells& tree, int level, const Access& load) {
  const Position at = position_of(op, tree, level);
  const Expr value = load(tree.find(level, at));
  return tree.plan.levels[level].pool == SparsePlan::root ? where(at.in_range, value, zero_for(op)) : value;
}

Expr SparseRewriter::activate(const Op& /*op*/, SparseCells& tree, int level, const Position& at) {
  return tree.activate(level, at);
}

}  // namespace raddle::passes
