#include "passes/lower_sparse.h"

#include <algorithm>
#include <bit>
#include <set>

#include "ir/rewriter.h"
#include "lang/notation.h"
#include "lib/sparse_cells.h"
#include "lib/statements.h"
#include "passes/affine.h"
#include "passes/blocks/block_ops.h"
#include "passes/effects.h"
#include "passes/ownership.h"
#include "passes/passes.h"
#include "passes/sparse_stencils.h"

namespace raddle::passes {
namespace {

using namespace ir;
using namespace lang::notation;
using lang::Expr;
using lib::int32;
using lib::Position;
using lib::Scalars;
using lib::SparseCells;
using lib::SparsePlan;
using Kind = SparsePlan::Kind;
using Role = SparseMeaning::Role;
using Member = std::pair<const SparsePlan*, int>;

/// A read may straddle two groups of cells on this many axes, and still be a load from each.
constexpr int max_straddled_axes = 3;

class SparseLowering : public Rewriter {
 public:
  SparseLowering(const Function& function, lang::Context& trace, const std::map<std::uint32_t, SparseMeaning>& meanings,
                 bool on_gpu)
      : Rewriter(function), context_(out, {.device = trace.settings.device}), meanings_(meanings), on_gpu_(on_gpu) {
    context_.take_reports(trace);
    for (const auto& [memory, meaning] : meanings) {
      const auto add_array = [this, plan = meaning.plan](int array) {
        const SparsePlan::Array& part = plan->arrays[array];
        return captures_.emplace_back(plan, array, context_.add_field(part.element, layout_of(part))).reference;
      };
      if (std::ranges::find(plans_, meaning.plan) == plans_.end()) plans_.push_back(meaning.plan);
      trees_.try_emplace(meaning.plan, *meaning.plan, add_array, on_gpu);
      if (meaning.role != Role::freeze) continue;
      for (const int member : meaning.members) frozen_.emplace(meaning.plan, member);
    }
  }

  SparseKernel lower(lang::Context& trace) {
    rewrite_ops(Function::body);
    if (!source[Function::body].ops.empty()) out.location = source[source[Function::body].ops.back()].location;
    end_task();
    trace.take_reports(context_);
    return {finish(), std::move(captures_)};
  }

 private:
  /// The parallel loop over active cells that is being rewritten. It takes a group at a time: the cells of its level
  /// that share a parent.
  struct Visit {
    const Op* loop = nullptr;
    const SparsePlan::Level* level = nullptr;
    Scalars group;  ///< Its indices, from 0, on every axis of the tree.
    // Of the cell, within the group.
    Scalars digits;
    Expr offset;
  };

  /// A member's cell, at a constant distance from the one that the loop is visiting, in a group of the same shape.
  struct Neighbour {
    Scalars group;                    ///< Where it lies, unless the rest of the distance takes it further.
    std::vector<std::int64_t> steps;  ///< The rest, which is less than a group.
  };

  [[nodiscard]] const SparseMeaning* meaning_of(const Op& op) const {
    const auto found = op.memory ? meanings_.find(op.memory.index) : meanings_.end();
    return found == meanings_.end() ? nullptr : &found->second;
  }

  void rewrite(const Op& op) override {
    if (const SparseMeaning* meaning = meaning_of(op)) return lower(op, *meaning);
    if (op.code == Opcode::parallel) return rewrite_parallel(op);
    if (op.code == Opcode::routine) return rewrite_routine(op);
    if (op.is_loop()) anticipate(op);
    copy(op);
    if (op.code == Opcode::call) note_call();
  }

  /// What a loop does on one turn bears on what comes earlier in the next.
  void anticipate(const Op& loop) {
    source.walk(loop.regions[0], [&](const Op& op) {
      if (op.code == Opcode::call) note_call();
      const SparseMeaning* meaning = meaning_of(op);
      if (meaning == nullptr || !writes_memory(op)) return;
      SparseCells& tree = trees_.at(meaning->plan);
      const bool is_stored = op.code == Opcode::store && meaning->role != Role::field;
      is_stored&& source.constant(source.operand(op, 0)) == 0 ? tree.note_deactivation() : tree.note_activation();
    });
  }

  void note_call() {
    for (auto& [plan, tree] : trees_) {
      tree.note_deactivation();
      tree.littered.insert(littered_by_calls_[plan].begin(), littered_by_calls_[plan].end());
    }
  }

  void rewrite_routine(const Op& routine) {
    note_call();
    copy(routine);
    note_call();
    for (const auto& [plan, tree] : trees_) littered_by_calls_[plan] = tree.littered;
  }

  void end_task() {
    for (const SparsePlan* plan : plans_) {
      SparseCells& tree = trees_.at(plan);
      for (const int pool : std::exchange(tree.littered, {})) tree.pools.collect(pool);
      tree.forget();
    }
  }

  void rewrite_parallel(const Op& loop) {
    end_task();
    find_owned(loop);
    stencils_ = Stencils(source, loop.regions[0], [&](const Op& op) {
      const SparseMeaning* meaning = meaning_of(op);
      return meaning != nullptr && meaning->role == Role::field ? meaning->plan->levels[meaning->level].axes.size() : 0;
    });
    const SparseMeaning* visited = nullptr;
    for (const OpId id : source[loop.regions[0]].ops) {
      const SparseMeaning* meaning = meaning_of(source[id]);
      if (meaning != nullptr && meaning->role == Role::visit) visited = meaning;
    }
    visited != nullptr ? visit(loop, trees_.at(visited->plan), visited->level) : copy(loop);
    owned_.clear();
    end_task();
  }

  /// Once lowered, the subscripts no longer show that an iteration keeps to its own cell.
  void find_owned(const Op& loop) {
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

  /// How many cells of a group one iteration takes, so that it looks their neighbours up once. SIMD lanes need that
  /// only for a hash level: other lookups are plain loads, which leave the loop over the gangs unaided.
  [[nodiscard]] std::int64_t count_turns(const Op& loop, const SparsePlan::Level& node) const {
    constexpr std::int64_t most_lanes = 16;
    if (node.has_pool() || node.pool == SparsePlan::root || runs_in_blocks(source, loop)) return 1;
    if (on_gpu_) return node.cells % 512 == 0 ? 8 : node.cells % 256 == 0 ? 4 : node.cells % 64 == 0 ? 2 : 1;
    const auto has_hash = [](const SparsePlan* plan) {
      return std::ranges::count(plan->levels, Kind::hash, &SparsePlan::Level::kind) > 0;
    };
    return std::ranges::any_of(plans_, has_hash) && node.cells % most_lanes == 0 ? node.cells / most_lanes : 1;
  }

  void visit(const Op& loop, SparseCells& tree, int level) {
    const SparsePlan::Level& node = tree.plan.levels[level];
    const bool has_pool = node.pool != SparsePlan::root;
    const std::int64_t cells = node.has_pool() ? 1 : node.cells;
    const std::int64_t groups = node.per_block / cells;
    const std::int64_t turns = count_turns(loop, node);
    const Expr blocks = has_pool ? tree.pools.in_use(node.pool) : int32(1);

    const auto body = [&](const Scalars& indices) {
      const Expr block = has_pool ? tree.pools.nth_block(node.pool, indices[0] / groups) : int32(0);
      const Expr group = (block * groups) + (indices[0] % groups);
      // Only where claims are taken over can a block be in use and have no entry.
      const bool may_be_idle = has_pool && !context_.settings.device.has(Feature::forward_progress);
      const int homes = tree.plan.levels[node.pool].homes;
      lib::only_if(may_be_idle ? tree.pools.row(homes, block).load() > 0 : lang::boolean(true), [&] {
        visit_ = {&loop, &node, tree.indices_of(node.has_pool() ? level : node.parent, group)};
        if (turns == 1) return visit_cell(tree, level, group, indices.size() > 1 ? indices[1] : int32(0));
        find_neighbours();
        lib::count(int32(0), int32(turns),
                   [&](const Expr& turn) { visit_cell(tree, level, group, (turn * (cells / turns)) + indices[1]); });
      });
    };
    Scalars bounds{int32(0), blocks * groups};
    if (cells > 1) bounds.insert(bounds.end(), {int32(0), int32(cells / turns)});
    lib::in_parallel(bounds, body, LoopHints::unpack(loop.immediate));
    visit_ = {};
  }

  /// The trees remember what this finds, and the rest of it is dead code.
  void find_neighbours() {
    visit_.offset = int32(0);
    visit_.digits.assign(visit_.group.size(), int32(0));
    source.walk(visit_.loop->regions[0], [&](const Op& op) {
      const SparseMeaning* meaning = meaning_of(op);
      if (meaning == nullptr || meaning->role != Role::field || op.code != Opcode::load) return;
      const SparsePlan::Level& node = meaning->plan->levels[meaning->level];
      const std::optional<Neighbour> neighbour = neighbour_of(op, node);
      if (neighbour) read_neighbour(trees_.at(meaning->plan), node, *neighbour, [](const Expr& cell) { return cell; });
    });
  }

  void visit_cell(SparseCells& tree, int level, const Expr& group, const Expr& offset) {
    const Op& loop = *visit_.loop;
    const SparsePlan::Level& node = *visit_.level;
    visit_.offset = offset;
    visit_.digits = tree.digits(level, offset);
    Scalars indices = visit_.group;
    Expr cell = group;
    if (!node.has_pool()) {
      cell = (group * node.cells) + offset;
      for (const int axis : node.split) indices[axis] = (indices[axis] * node.extents[axis]) + visit_.digits[axis];
    }
    const Expr is_marked = node.kind == Kind::dense ? tree.is_marked(node.parent, group) : tree.is_marked(level, cell);
    lib::only_if(is_marked, [&] {
      tree.assume_active(level, tree.position(level, indices), cell);
      if (!node.has_pool()) tree.assume_active(node.parent, tree.position(node.parent, visit_.group), group);
      const Values& arguments = source[loop.regions[0]].arguments;
      bind(arguments[0], out.integer(Scalar::i32, 0));
      for (std::uint32_t number = 0; number < node.axes.size(); ++number) {
        const Expr origin = context_.wrap(map(source.operand(loop, 2 * number)));
        bind(arguments[number], lang::Context::unwrap(indices[node.axes[number]] + origin));
      }
      rewrite_ops(loop.regions[0]);
    });
  }

  Scalars indices_of(const Op& op, const SparseCells& tree, int level) {
    const SparsePlan::Level& node = tree.plan.levels[level];
    Scalars indices(node.shape.size(), int32(0));
    for (std::size_t number = 0; number < node.axes.size(); ++number) {
      const Expr index = context_.wrap(map(source.subscript(op)[number]));
      indices[node.axes[number]] = index - source[op.memory].layout.axes[number].origin;
    }
    return indices;
  }

  Position position_of(const Op& op, const SparseCells& tree, int level) {
    const SparsePlan::Level& node = tree.plan.levels[level];
    Position at = tree.position(level, indices_of(op, tree, level));
    const std::vector<Stencils::Reach> stencil = stencils_.around(op);
    if (!stencil.empty()) at.brackets.assign(node.shape.size(), {int32(0), int32(0)});
    for (std::size_t number = 0; number < stencil.size(); ++number) {
      const int axis = node.axes[number];
      const auto& [base, offsets] = stencil[number];
      const auto index = [&, from = context_.wrap(map(base))](std::int64_t offset) {
        return lib::limited(from + offset, node.shape[axis] - 1);
      };
      at.brackets[axis] = {index(offsets.low), index(offsets.high), offsets.high - offsets.low};
    }
    return at;
  }

  void lower(const Op& op, const SparseMeaning& meaning) {
    SparseCells& tree = trees_.at(meaning.plan);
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

  void lower_field(const Op& op, const SparseMeaning& meaning, SparseCells& tree) {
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
        const Expr is_wanted = component ? equal(context_.wrap(component), number++) : lang::boolean(true);
        result = lib::either(is_wanted, [&] { return access(op, tree, member, {}); }, result);
      }
    }
    if (op.result_count > 0) bind(op.result(), lang::Context::unwrap(result));
  }

  [[nodiscard]] Expr zero_for(const Op& op) const {
    return lang::integer(op.result_count > 0 ? source.type(op.result()).scalar : Scalar::i32, 0);
  }

  Expr access(const Op& op, SparseCells& tree, int member, Value component) {
    const int level = tree.plan.arrays[member].level;
    const SparsePlan::Level& node = tree.plan.levels[level];
    const MemoryId memory = tree.pools.array(member).memory();
    const bool is_owned = owned_.contains({&tree.plan, member});
    const auto on = [&](const Expr& cell) { return repeat(op, memory, cell, component, is_owned); };
    const std::optional<Neighbour> neighbour = neighbour_of(op, node);
    if (neighbour && op.code == Opcode::load) return read_neighbour(tree, node, *neighbour, on);

    const Position at = position_of(op, tree, level);
    const bool only_reads = op.code == Opcode::load || (op.code == Opcode::atomic && op.combiner == Opcode::keep);
    if (only_reads) {
      const Expr value = on(tree.find(level, at));
      return node.pool == SparsePlan::root ? where(at.in_range, value, zero_for(op)) : value;
    }
    if (frozen_.contains({&tree.plan, member})) {
      const Expr cell = tree.find(level, at);
      return lib::either(tree.is_active(level, at), [&] { return on(cell); }, zero_for(op));
    }
    if (neighbour && std::ranges::all_of(neighbour->steps, [](std::int64_t step) { return step == 0; })) {
      const Position above = tree.position(node.parent, neighbour->group);
      const Expr cell = tree.activate_in(level, at, above, visit_.offset);
      return where(above.in_range, on(cell), zero_for(op));
    }
    const Expr cell = tree.activate(level, at);
    if (node.pool == SparsePlan::root) return lib::either(at.in_range, [&] { return on(cell); }, zero_for(op));
    return where(at.in_range, on(cell), zero_for(op));
  }

  /// The same access, to a real array.
  Expr repeat(const Op& op, MemoryId memory, const Expr& cell, Value component, bool is_owned) {
    Values subscript{lang::Context::unwrap(cell)};
    if (component) subscript.push_back(component);
    Values operands = map(source.data(op));
    if (op.code == Opcode::atomic && is_owned) {
      const Value old = out.load(memory, subscript);
      if (op.combiner != Opcode::keep) out.store(memory, subscript, out.combine(op.combiner, old, operands));
      return context_.wrap(old);
    }
    operands.insert(operands.end(), subscript.begin(), subscript.end());
    Attributes attributes = op;
    attributes.memory = memory;
    const Type result = zero_for(op).scalar();
    const Values results = out.emit(op.code, {&result, op.result_count}, operands, attributes).results();
    return results.empty() ? zero_for(op) : context_.wrap(results[0]);
  }

  [[nodiscard]] std::optional<Neighbour> neighbour_of(const Op& op, const SparsePlan::Level& node) const {
    if (visit_.loop == nullptr || visit_.level->has_pool() || node.pool == SparsePlan::root) return std::nullopt;
    const SparsePlan::Level& ours = *visit_.level;
    if (node.kind != Kind::dense && node.kind != Kind::bitmasked) return std::nullopt;
    if (node.axes != ours.axes || node.split != ours.split) return std::nullopt;

    Neighbour neighbour{Scalars(node.shape.size(), int32(0)), std::vector<std::int64_t>(node.shape.size())};
    int straddled = 0;
    for (std::uint32_t number = 0; number < node.axes.size(); ++number) {
      const int axis = node.axes[number];
      const std::int64_t extent = node.extents[axis];
      const Affine form = Affine::of(source, source.subscript(op)[number]);
      const Value index = source[visit_.loop->regions[0]].arguments[number];
      if (extent != ours.extents[axis] || form.terms.size() != 1 || form.terms[0].value != index ||
          form.terms[0].coefficient != 1) {
        return std::nullopt;
      }
      const std::int64_t distance = static_cast<std::int32_t>(form.constant) -
                                    source[op.memory].layout.axes[number].origin +
                                    source[source.operand(*visit_.loop, 2 * number)].range.low;
      if (!std::in_range<std::int32_t>(distance)) return std::nullopt;
      neighbour.steps[axis] = ((distance % extent) + extent) % extent;
      neighbour.group[axis] = visit_.group[axis] + ((distance - neighbour.steps[axis]) / extent);
      straddled += neighbour.steps[axis] != 0 ? 1 : 0;
    }
    return straddled <= max_straddled_axes ? std::optional(neighbour) : std::nullopt;
  }

  // Each group that the cell may lie in is found from the loop's group alone, so the lookups leave the loop over its
  // cells. SIMD lanes then load a vector from each and choose between them; a GPU thread chooses first.
  Expr read_neighbour(SparseCells& tree, const SparsePlan::Level& node, const Neighbour& neighbour,
                      const std::function<Expr(const Expr&)>& load) {
    const auto choose = [&](const auto& self, std::size_t split, Scalars group, std::int64_t shift) -> Expr {
      if (split == node.split.size()) {
        const Expr first = tree.find(node.parent, tree.position(node.parent, std::move(group))) * node.cells;
        return on_gpu_ ? first + shift : load(first + visit_.offset + shift);
      }
      const int axis = node.split[split];
      const std::int64_t extent = node.extents[axis];
      const std::int64_t step = neighbour.steps[axis];
      const Expr near = self(self, split + 1, group, (shift * extent) + step);
      if (step == 0) return near;
      group[axis] = group[axis] + 1;
      const Expr far = self(self, split + 1, group, (shift * extent) + step - extent);
      return where(visit_.digits[axis] < extent - step, near, far);
    };
    const Expr chosen = choose(choose, 0, neighbour.group, 0);
    return on_gpu_ ? load(chosen + visit_.offset) : chosen;
  }

  lang::Context context_;
  const std::map<std::uint32_t, SparseMeaning>& meanings_;
  bool on_gpu_;
  std::vector<const SparsePlan*> plans_;  ///< In an order that does not depend on their addresses.
  std::map<const SparsePlan*, SparseCells> trees_;
  std::map<const SparsePlan*, std::set<int>> littered_by_calls_;
  std::set<Member> frozen_;
  std::set<Member> owned_;
  Stencils stencils_;
  Visit visit_;
  std::vector<SparseKernel::Capture> captures_;
};

}  // namespace

Layout layout_of(const SparsePlan::Array& array) {
  const auto [rank, rows, columns, is_complex] = array.element.shape;
  Layout layout{
      .axes = {{.origin = -array.margin, .digits = {{array.margin + array.length, array.element.shape.size()}}}}};
  if (rank == 1) layout.axes.push_back({.digits = {{rows, 1}}});
  if (rank == 2) layout.axes.push_back({.digits = {{rows, columns}, {columns, 1}}});
  return layout;
}

SparseKernel lower_sparse(lang::Context& trace, const std::map<std::uint32_t, SparseMeaning>& meanings, bool on_gpu) {
  const Function promoted = promote_locals_in_place(trace.builder.function());
  return SparseLowering(promoted, trace, meanings, on_gpu).lower(trace);
}

}  // namespace raddle::passes
