// Loops over active cells, and their accesses to the cells around. The rest is `SparseRewriter`.
#include "passes/lower_sparse.h"

#include <algorithm>
#include <utility>

#include "core/components.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "passes/affine.h"
#include "passes/blocks/block_ops.h"
#include "passes/passes.h"
#include "passes/sparse_rewriter.h"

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
using Role = SparseMeaning::Role;
using Kind = SparsePlan::Kind;

/// A read may straddle two groups of cells on this many axes, and still be a load from each.
constexpr int max_straddled_axes = 3;

class LoopLowering : public SparseRewriter {
 public:
  using SparseRewriter::SparseRewriter;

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
    /// Runs a region if the cell is active.
    std::function<void(RegionId)> if_active;
  };

  /// A member's cell, at a constant distance from the one that the loop is visiting, in a group of the same shape.
  struct Neighbour {
    Scalars group;                    ///< Where it lies, unless the rest of the distance takes it further.
    std::vector<std::int64_t> steps;  ///< The rest, which is less than a group.
  };

  [[nodiscard]] bool tests_activity(const Op& op) const {
    const Op* load = op.code == Opcode::if_ ? source.match(source.operand(op, 0), Opcode::load) : nullptr;
    const SparseMeaning* meaning = load != nullptr ? meaning_of(*load) : nullptr;
    return meaning != nullptr && meaning->role == Role::visit;
  }

  void rewrite(const Op& op) override {
    tests_activity(op) ? visit_.if_active(op.regions[0]) : SparseRewriter::rewrite(op);
  }

  void rewrite_loop(const Op& loop) override {
    for (const OpId id : source[loop.regions[0]].ops) {
      const SparseMeaning* meaning = meaning_of(source[id]);
      if (meaning != nullptr && meaning->role == Role::visit)
        return visit(loop, trees.at(meaning->plan), meaning->level);
    }
    copy(loop);
  }

  Expr read(const Op& op, SparseCells& tree, int level, const Access& load) override {
    const SparsePlan::Level& node = tree.plan.levels[level];
    const std::optional<Neighbour> neighbour = neighbour_of(op, node);
    return neighbour ? read_neighbour(tree, node, *neighbour, load) : SparseRewriter::read(op, tree, level, load);
  }

  Expr activate(const Op& op, SparseCells& tree, int level, const Position& at) override {
    const SparsePlan::Level& node = tree.plan.levels[level];
    const std::optional<Neighbour> neighbour = neighbour_of(op, node);
    if (!neighbour || std::ranges::any_of(neighbour->steps, std::identity())) return tree.activate(level, at);
    return tree.activate_in(level, at, tree.position(node.parent, neighbour->group), visit_.offset);
  }

  /// How many cells of a group one iteration takes, so that it looks their neighbours up once. SIMD lanes need that
  /// only for a hash level: other lookups are plain loads, which leave the loop over the gangs unaided.
  [[nodiscard]] std::int64_t count_turns(const Op& loop, const SparsePlan::Level& node) const {
    constexpr std::int64_t most_lanes = 16;
    if (node.has_pool() || node.pool == SparsePlan::root || runs_in_blocks(source, loop)) return 1;
    if (on_gpu) return node.cells % 512 == 0 ? 8 : node.cells % 256 == 0 ? 4 : node.cells % 64 == 0 ? 2 : 1;
    const auto has_hash = [](const SparsePlan* plan) {
      return std::ranges::count(plan->levels, Kind::hash, &SparsePlan::Level::kind) > 0;
    };
    return std::ranges::any_of(plans, has_hash) && node.cells % most_lanes == 0 ? node.cells / most_lanes : 1;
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
      const bool may_be_idle = has_pool && !context.settings.device.has(Feature::forward_progress);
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
      if (neighbour) read_neighbour(trees.at(meaning->plan), node, *neighbour, [](const Expr& cell) { return cell; });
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
    visit_.if_active = [&](RegionId region) {
      lib::only_if(is_marked, [&] {
        tree.assume_active(level, tree.position(level, indices), cell);
        if (!node.has_pool()) tree.assume_active(node.parent, tree.position(node.parent, visit_.group), group);
        rewrite_ops(region);
      });
    };
    const Region& body = source[loop.regions[0]];
    bind(body.arguments[0], out.integer(Scalar::i32, 0));
    for (std::uint32_t number = 0; number < node.axes.size(); ++number) {
      const Expr origin = context.wrap(map(source.operand(loop, 2 * number)));
      bind(body.arguments[number], lang::Context::unwrap(indices[node.axes[number]] + origin));
    }
    const bool takes_all = std::ranges::any_of(body.ops, [&](OpId id) { return tests_activity(source[id]); });
    takes_all ? rewrite_ops(loop.regions[0]) : visit_.if_active(loop.regions[0]);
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
                      const Access& load) {
    const auto choose = [&](const auto& self, std::size_t split, Scalars group, std::int64_t shift) -> Expr {
      if (split == node.split.size()) {
        const Expr first = tree.find(node.parent, tree.position(node.parent, std::move(group))) * node.cells;
        return on_gpu ? first + shift : load(first + visit_.offset + shift);
      }
      const int axis = node.split[split];
      const std::int64_t extent = node.extents[axis];
      const std::int64_t step = neighbour.steps[axis];
      Expr near = self(self, split + 1, group, (shift * extent) + step);
      if (step == 0) return near;
      group[axis] = group[axis] + 1;
      const Expr far = self(self, split + 1, group, (shift * extent) + step - extent);
      return where(visit_.digits[axis] < extent - step, near, far);
    };
    const Expr chosen = choose(choose, 0, neighbour.group, 0);
    return on_gpu ? load(chosen + visit_.offset) : chosen;
  }

  Visit visit_;
};

}  // namespace

Layout layout_of(const SparsePlan::Array& array) {
  Layout layout{
      .axes = {{.origin = -array.margin, .digits = {{array.margin + array.length, array.element.shape.size()}}}}};
  add_component_axis(layout, array.element.shape);
  return layout;
}

SparseKernel lower_sparse(lang::Context& trace, const std::map<std::uint32_t, SparseMeaning>& meanings, bool on_gpu) {
  const Function promoted = promote_locals_in_place(trace.builder.function());
  return LoopLowering(promoted, trace, meanings, on_gpu).lower(trace);
}

}  // namespace raddle::passes
