#include <fmt/format.h>

#include <algorithm>

#include "driver/quantised_part.h"
#include "driver/sparse_tree.h"
#include "driver/virtual_transfer.h"
#include "driver/virtual_views.h"
#include "lang/indices.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/driver/sparse.h"

namespace raddle {
namespace {

using lang::Expr;
using lib::int32;
using lib::SparsePlan;
using Kind = SparsePlan::Kind;
using Role = passes::SparseMeaning::Role;
using namespace lang::notation;

/// A serial loop would take minutes to test more.
constexpr double most_cells_in_a_serial_loop = 0x1p36;

const driver::SparsePart& part_of(const View& field) {
  if (!field.is_sparse()) lang::fail(ErrorKind::argument, "this field is not under a sparse level");
  return *field.state().sparse;
}

lang::Place at(const View& view, SparseLevel::Indices indices) { return Trace::current().capture(view).at(indices); }

}  // namespace

/// The arrays through which a trace speaks of the level: see `passes::SparseMeaning`.
struct SparseLevel::Parts {
  const std::shared_ptr<driver::SparseTree>& tree;
  int level;

  [[nodiscard]] const SparsePlan::Level& node() const { return tree->plan.levels[level]; }
  [[nodiscard]] passes::SparseMeaning meaning(Role role) const { return {&tree->plan, role, level}; }

  [[nodiscard]] View activity() const {
    return driver::sparse_view({tree, meaning(Role::activity)}, {Scalar::u1}, level);
  }

  [[nodiscard]] View lengths() const {
    if (node().kind != Kind::list) lang::fail(ErrorKind::type, "only a dynamic level has lists");
    return driver::sparse_view({tree, meaning(Role::lengths)}, {Scalar::i32}, tree->plan.owner(level));
  }

  /// What storing 0 to deactivates.
  [[nodiscard]] View switches() const {
    if (node().kind == Kind::dense) {
      lang::fail(ErrorKind::type, "a cell of a dense level cannot be deactivated; deactivate one of a sparse level");
    }
    return node().kind == Kind::list ? lengths() : activity();
  }

  void mark(Role role) const {
    at(driver::sparse_view({tree, meaning(role)}, {Scalar::u1}, SparsePlan::root), {}).store(lang::boolean(true));
  }

  /// Launches a kernel on one of the subject's cells, and gives its result, if it has one.
  Bits launch(const std::string& name, const View& subject, HostIndices indices,  // NOLINT(modernize-use-nodiscard)
              const std::function<void(Trace&, Indices)>& body) const {
    driver::check_subscript(subject.state(), indices);
    const Program program = tree->program(name, meaning(Role::activity), [&](Trace& trace) {
      body(trace, driver::by_kernel::index_parameters(trace, indices.size()));
    });
    Bits result = 0;
    program.launch(driver::by_kernel::index_arguments(indices), {&result, program.result_types().size()});
    return result;
  }
};

SparseLevel::SparseLevel(std::shared_ptr<driver::SparseTree> tree, LayoutTree::Level level)
    : tree_(std::move(tree)), level_(level) {
  if (level < 0 || level >= std::ssize(tree_->nodes) || tree_->nodes[level].element) {
    lang::fail(ErrorKind::argument, "the tree has no such level");
  }
  if (tree_->numbers[level] == SparsePlan::none) {
    lang::fail(ErrorKind::argument, "this level is not sparse, and has no sparse level above or below it");
  }
}

SparseLevel::SparseLevel(const View& field, LayoutTree::Level level) : SparseLevel(part_of(field).tree, level) {}

SparseLevel::SparseLevel(const View& field) : tree_(part_of(field).tree), level_(LayoutTree::root) {
  while (tree_->nodes[level_].element || tree_->numbers[level_] != part_of(field).meaning.level) ++level_;
}

SparseLevel::Parts SparseLevel::parts() const { return {tree_, tree_->numbers[level_]}; }

SparseLevel SparseLevel::parent() const {
  if (level_ == LayoutTree::root) lang::fail(ErrorKind::argument, "the root has no parent");
  return {tree_, tree_->nodes[level_].parent};
}

std::vector<std::int64_t> SparseLevel::extents() const { return parts().activity().extents(); }

int SparseLevel::list_axis() const {
  const SparsePlan::Level& node = parts().node();
  if (node.kind != Kind::list) lang::fail(ErrorKind::type, "only a dynamic level has lists");
  return static_cast<int>(std::ranges::find(node.axes, node.split.front()) - node.axes.begin());
}

std::vector<Expr> SparseLevel::begin_for(HostIndices origins, const lang::LoopConfig& config) const {
  const std::vector<std::int64_t> shape = extents();
  if (!origins.empty() && origins.size() != shape.size()) {
    lang::fail(ErrorKind::argument,
               fmt::format("a level of rank {} cannot take {} offsets", shape.size(), origins.size()));
  }
  std::vector<lang::Range> ranges;
  double cells = 1;
  for (const std::int64_t extent : shape) {
    const std::int64_t origin = origins.empty() ? 0 : origins[ranges.size()];
    ranges.push_back({int32(origin), int32(origin + extent)});
    cells *= static_cast<double>(extent);
  }
  const bool is_parallel = lang::can_be_parallel() && !config.serial;
  if (!is_parallel && cells > most_cells_in_a_serial_loop) {
    lang::fail(ErrorKind::syntax,
               "a serial loop tests every index, and this level has more than 2^36; make it parallel");
  }
  std::vector<Expr> indices = lang::begin_for(ranges, config);
  if (is_parallel) {
    parts().mark(Role::visit);
    return indices;
  }
  std::vector<Expr> cell = indices;
  for (std::size_t axis = 0; axis < cell.size(); ++axis) cell[axis] = cell[axis] - ranges[axis].begin;
  lib::when(~is_active(cell), lang::continue_loop);
  return indices;
}

Expr SparseLevel::is_active(Indices cell) const { return at(parts().activity(), cell).load(); }
void SparseLevel::activate(Indices cell) const { at(parts().activity(), cell).store(lang::boolean(true)); }
void SparseLevel::deactivate(Indices cell) const { at(parts().switches(), cell).store(lang::boolean(false)); }
Expr SparseLevel::length(Indices list) const { return at(parts().lengths(), list).load(); }

Expr SparseLevel::append(Indices list, std::span<const View> fields, std::span<const Expr> values) const {
  if (fields.size() != values.size()) {
    lang::fail(ErrorKind::type, fmt::format("{} fields cannot take {} values", fields.size(), values.size()));
  }
  const Expr index = at(parts().lengths(), list).atomic(Opcode::add, int32(1));
  std::vector<Expr> cell;
  for (const ir::Value part : lang::flatten_indices(list, Scalar::i32))
    cell.push_back(lang::Context::current().wrap(part));
  cell.insert(cell.begin() + list_axis(), index);
  for (std::size_t number = 0; number < fields.size(); ++number) {
    const driver::SparsePart& part = part_of(fields[number]);
    if (part.tree != tree_ || part.meaning.level != parts().level) {
      lang::fail(ErrorKind::argument, "append can store only in the fields that are placed in the dynamic level");
    }
    const lang::ArrayRef cells = Trace::current().capture(fields[number]).with(Bounds::unchecked);
    std::vector<Expr> shifted = cell;
    for (int axis = 0; axis < cells.rank(); ++axis) shifted[axis] = cell[axis] + cells.origin(axis);
    cells.at(shifted).store(values[number]);
  }
  return index;
}

bool SparseLevel::is_active(HostIndices cell) const {
  return 0 != parts().launch("is_active", parts().activity(), cell, [&](Trace& trace, Indices indices) {
    trace.add_result({Scalar::u1}).store(is_active(indices));
  });
}

void SparseLevel::activate(HostIndices cell) const {
  parts().launch("activate", parts().activity(), cell, [&](Trace& /*trace*/, Indices indices) { activate(indices); });
}

void SparseLevel::deactivate(HostIndices cell) const {
  parts().launch("deactivate", parts().switches(), cell,
                 [&](Trace& /*trace*/, Indices indices) { deactivate(indices); });
}

int SparseLevel::length(HostIndices list) const {
  return static_cast<int>(parts().launch("length", parts().lengths(), list, [&](Trace& trace, Indices indices) {
    trace.add_result({Scalar::i32}).store(length(indices));
  }));
}

int SparseLevel::append(HostIndices list, std::span<const View> fields, std::span<const void* const> cells) const {
  driver::check_subscript(parts().lengths().state(), list);
  if (fields.size() != cells.size()) {
    lang::fail(ErrorKind::type, fmt::format("{} fields cannot take {} values", fields.size(), cells.size()));
  }
  std::vector<Argument> arguments = driver::by_kernel::index_arguments(list);
  std::string name = "append";
  for (std::size_t number = 0; number < fields.size(); ++number) {
    driver::by_kernel::add_arguments(arguments, fields[number].element_type(), cells[number]);
    const driver::SparsePart& part = part_of(fields[number]);
    if (part.tree != tree_) lang::fail(ErrorKind::argument, "this field belongs to another tree");
    name += fmt::format("_{}_{}", fmt::join(part.meaning.members, "_"), part.meaning.component + 1);
  }
  const Program program = tree_->program(name, parts().meaning(Role::lengths), [&](Trace& trace) {
    const std::vector<Expr> indices = driver::by_kernel::index_parameters(trace, list.size());
    std::vector<Expr> values;
    for (const View& field : fields) values.push_back(trace.value_parameter(field.element_type()));
    trace.add_result({Scalar::i32}).store(append(indices, fields, values));
  });
  Bits index = 0;
  program.launch(arguments, {&index, 1});
  return static_cast<int>(index);
}

std::int64_t SparseLevel::active_cells() const {
  const Program program = tree_->program("active_cells", parts().meaning(Role::visit), [&](Trace& trace) {
    const lang::Place count = trace.add_result({Scalar::i32});
    std::ignore = begin_for();
    count.atomic(Opcode::add, int32(1));
    lang::end_loop();
  });
  Bits count = 0;
  program.launch({}, {&count, 1});
  return static_cast<std::int64_t>(count);
}

SparseLevel::Pool SparseLevel::pool() const {
  const int pool = parts().node().pool;
  if (pool == SparsePlan::root)
    lang::fail(ErrorKind::argument, "this level has no pointer, hash or dynamic level above it");
  std::int32_t blocks = 0;
  tree_->arrays[tree_->plan.levels[pool].in_use].copy_to(&blocks);
  return {blocks, tree_->plan.levels[pool].capacity, driver::block_bytes(tree_->plan, pool)};
}

void SparseLevel::deactivate_all() const {
  const Parts top{tree_, parts().node().kind == Kind::list ? parts().node().parent : parts().level};
  if (!Trace::is_active()) {
    return tree_->program("deactivate_all", top.meaning(Role::empty), [&](Trace&) { top.mark(Role::empty); })
        .launch({});
  }
  if (!lang::can_be_parallel()) {
    lang::fail(ErrorKind::syntax, "deactivate_all is a parallel loop, so it cannot stand in another loop or a branch");
  }
  top.mark(Role::empty);
}

std::vector<Expr> begin_for_virtual(const View& field, const lang::LoopConfig& config) {
  if (field.state().quantised) return driver::begin_for_quantised(field, config);
  driver::activate_like_original(field, config);
  return SparseLevel(field).begin_for(field.origins(), config);
}

void no_activate(const View& field) {
  if (const auto& quantised = field.state().quantised) {
    for (const auto& component : quantised->components) no_activate(component.words);
  }
  if (!field.is_sparse()) return;
  driver::SparsePart part = part_of(field);
  part.meaning.role = Role::freeze;
  at(driver::sparse_view(std::move(part), {Scalar::u1}, SparsePlan::root), {}).store(lang::boolean(true));
}

Expr rescale_index(std::span<const std::int64_t> from, std::span<const std::int64_t> to, SparseLevel::Indices index) {
  std::vector<Expr> scaled;
  for (const ir::Value value : lang::flatten_indices(index, Scalar::i32)) {
    const std::size_t axis = scaled.size();
    Expr& part = scaled.emplace_back(lang::Context::current().wrap(value));
    if (axis >= std::min(from.size(), to.size()) || from[axis] == 0 || to[axis] == 0) continue;
    part = from[axis] > to[axis] ? lang::apply(Opcode::floor_div, {part, int32(from[axis] / to[axis])})
                                 : part * (to[axis] / from[axis]);
  }
  return lang::compose(Shape::vector(static_cast<int>(scaled.size())), scaled);
}

}  // namespace raddle
