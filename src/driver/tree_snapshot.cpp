#include "driver/tree_snapshot.h"

#include <ranges>

#include "core/components.h"
#include "driver/annex.h"
#include "driver/program_state.h"
#include "driver/snapshots.h"
#include "driver/sparse_tree.h"
#include "driver/virtual_views.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/driver/sparse.h"

namespace raddle::driver {
namespace {

using lang::Expr;
using lib::int32;
using lib::SparsePlan;
using namespace lang::notation;

Program helper(SparseTree& tree, const std::string& name, int level, const std::function<void(Trace&)>& body) {
  Program program = tree.program(name, {.plan = &tree.plan, .level = level}, body);
  if (const auto& unlowered = program.state().unlowered) unlowered->state().purpose = Purpose::snapshot;
  return program;
}

View allocate_row(Arena& arena, const ValueType& element, std::int64_t length, bool is_constant) {
  Layout layout{{{.digits = {{length, element.shape.size()}}}}};
  add_component_axis(layout, element.shape);
  return arena.allocate(element, std::move(layout), is_constant);
}

}  // namespace

/// The kernels for one sparse level.
class TreeSnapshot::Level {
 public:
  Level(const std::shared_ptr<SparseTree>& tree, int node)
      : tree_(*tree), level_(whole_tree(tree), node), number_(tree->numbers[node]), plan_(tree->plan.levels[number_]) {
    for (int member = 0; member < std::ssize(tree->nodes); ++member) {
      int holder = member;
      while (holder != LayoutTree::root && tree->nodes[holder].kind == SparsePlan::Kind::dense)
        holder = tree->nodes[holder].parent;
      if (holder != node || !tree->nodes[member].element) continue;
      const SparsePlan::Array& array = tree->plan.arrays[tree->numbers[member]];
      fields_.push_back(
          sparse_view({tree, {.plan = &tree->plan, .level = array.level, .members = {tree->numbers[member]}}},
                      array.element, array.level));
    }
  }

  Cells save(int node, Arena& arena) const {
    Cells cells{node, level_.active_cells()};
    if (cells.count == 0) return cells;
    cells.arrays.push_back(allocate_row(arena, {Scalar::i32}, cells.count * std::ssize(plan_.axes), true));
    for (const View& field : fields_) {
      cells.arrays.push_back(allocate_row(arena, field.element_type(), cells.count * cells_under(field),
                                          !has_derivative(field, Derivative::dual)));
    }
    list(cells.arrays.front());
    if (!fields_.empty()) copy(cells, false);
    return cells;
  }

  void copy(const Cells& cells, bool restores) const {
    std::vector<Argument> arguments{{static_cast<Bits>(cells.count)}};
    for (const View& array : cells.arrays) arguments.push_back({.view = &array});
    helper(tree_, restores ? "restore_cells" : "save_cells", number_, [&](Trace& trace) {
      const lang::Range all{int32(0), trace.value_parameter({Scalar::i32})};
      const lang::ArrayRef listed = trace.array_parameter(cells.arrays.front());
      if (restores) {
        level_.activate(indices_at(listed, lang::begin_for({&all, 1}).front()));
        lang::end_loop();
      }
      for (std::size_t number = 1; const View& field : fields_) {
        const lang::ArrayRef row = trace.array_parameter(cells.arrays[number++]);
        const std::vector<Expr> turn =
            lang::begin_for(std::array{all, lang::Range{int32(0), int32(cells_under(field))}});
        const lang::Place kept = lib::at(row, {(turn[0] * cells_under(field)) + turn[1]});
        const lang::Place live = trace.capture(field).at(cell_under(field, indices_at(listed, turn[0]), turn[1]));
        restores ? live.store(kept.load()) : kept.store(live.load());
        lang::end_loop();
      }
    }).launch(arguments);
  }

 private:
  [[nodiscard]] const SparsePlan::Level& level_of(const View& field) const {
    return tree_.plan.levels[field.state().sparse->meaning.level];
  }
  /// How many of the field's lie under each cell of this level.
  [[nodiscard]] std::int64_t cells_under(const View& field) const {
    return level_of(field).per_block / plan_.per_block;
  }

  [[nodiscard]] lang::Place index_at(const lang::ArrayRef& listed, const Expr& position, std::int64_t axis) const {
    return lib::at(listed, {(position * std::ssize(plan_.axes)) + axis});
  }

  [[nodiscard]] std::vector<Expr> indices_at(const lang::ArrayRef& listed, const Expr& position) const {
    std::vector<Expr> indices(plan_.axes.size());
    for (std::int64_t axis = 0; Expr& index : indices) index = index_at(listed, position, axis++).load();
    return indices;
  }

  /// The subscript of the field's cell that has that number among those under one of this level's.
  [[nodiscard]] std::vector<Expr> cell_under(const View& field, const std::vector<Expr>& above, Expr number) const {
    std::vector<Expr> by_axis(plan_.shape.size(), int32(0));
    for (std::size_t k = 0; k < above.size(); ++k) by_axis[plan_.axes[k]] = above[k];
    std::vector<Expr> subscript;
    for (const int axis : std::views::reverse(level_of(field).axes)) {
      const std::int64_t extent = level_of(field).shape[axis] / plan_.shape[axis];
      subscript.insert(subscript.begin(), (by_axis[axis] * extent) + (number % extent));
      number = number / extent;
    }
    return subscript;
  }

  void list(const View& indices) const {
    Bits count = 0;
    helper(tree_, "list_cells", number_, [&](Trace& trace) {
      const lang::ArrayRef listed = trace.array_parameter(indices);
      const lang::Place next = trace.add_result({Scalar::i32});
      const std::vector<Expr> cell = level_.begin_for();
      const Expr position = next.atomic(Opcode::add, int32(1));
      for (std::int64_t axis = 0; axis < std::ssize(plan_.axes); ++axis)
        index_at(listed, position, axis).store(cell[axis]);
      lang::end_loop();
    }).launch(std::array{Argument{.view = &indices}}, {&count, 1});
  }

  SparseTree& tree_;
  SparseLevel level_;
  int number_;
  const SparsePlan::Level& plan_;
  std::vector<View> fields_;
};

TreeSnapshot::TreeSnapshot(const View& view, Arena& arena) : tree_(view.state().sparse->tree) {
  for (int node = 0; node < std::ssize(tree_->nodes); ++node) {
    if (tree_->nodes[node].kind == SparsePlan::Kind::dense) continue;
    Cells cells = Level(tree_, node).save(node, arena);
    if (cells.count > 0) levels_.push_back(std::move(cells));
  }
}

void TreeSnapshot::restore() const {
  helper(*tree_, "empty_tree", SparsePlan::root, [&](Trace& /*trace*/) {
    SparseLevel(whole_tree(tree_), LayoutTree::root).deactivate_all();
  }).launch({});
  for (const Cells& cells : levels_) Level(tree_, cells.node).copy(cells, true);
}

}  // namespace raddle::driver
