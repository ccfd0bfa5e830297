#include "driver/sparse_tree.h"

#include <unistd.h>

#include <algorithm>

#include "core/components.h"
#include "driver/annex.h"
#include "driver/device_state.h"
#include "driver/unlowered.h"
#include "driver/virtual_transfer.h"

namespace raddle::driver {
namespace {

using lib::SparsePlan;

PoolLimits limits_of(const Device& device) {
  constexpr std::int64_t gibibyte = std::int64_t{1} << 30;
  // The system gives a pool its pages as they are touched, but refuses a mapping that it could never fill.
  const std::int64_t host_bytes =
      std::min<std::int64_t>(4 * gibibyte, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2);
  // As much as can be cleared in a fraction of a millisecond.
  const std::int64_t whole_list_bytes = gibibyte / (device.state().is_gpu() ? 8 : 128);
  return {device.state().is_gpu() ? gibibyte : host_bytes, whole_list_bytes,
          device.capabilities().has(Feature::forward_progress) ? 0 : 16};
}

View allocate_array(const Device& device, const SparsePlan::Array& array) {
  return View::allocate(device, array.element, std::array{array.margin + array.length}, std::array{-array.margin});
}

}  // namespace

Program SparseTree::program(const std::string& name, const passes::SparseMeaning& subject,
                            const std::function<void(Trace&)>& body) {
  if (Trace::is_active()) lang::fail(ErrorKind::syntax, "in a kernel this would happen once, while tracing");
  const std::scoped_lock lock(mutex_);
  for (const Helper& helper : helpers_) {
    if (helper.name == name && helper.subject == subject) return helper.program;
  }
  const Program helper = by_kernel::trace_helper(device, name, body);
  disown_trees(helper);
  return helpers_.emplace_back(name, subject, helper).program;
}

std::map<int, View> allocate_sparse(const Device& device, const std::vector<TreeNode>& nodes) {
  const auto is_sparse_member = [](const TreeNode& node) { return node.is_sparse && node.element; };
  if (std::ranges::none_of(nodes, is_sparse_member)) return {};
  const auto tree = std::make_shared<SparseTree>(lay_out_sparse(nodes, limits_of(device)), device);
  tree->nodes = nodes;
  tree->annex = std::make_shared<Annex>(Annex{.margin = 0, .tree = tree});
  for (const SparsePlan::Array& array : tree->plan.arrays) tree->arrays.push_back(allocate_array(device, array));

  std::map<int, View> views;
  for (int number = 0; number < std::ssize(nodes); ++number) {
    if (!is_sparse_member(nodes[number])) continue;
    const int array = tree->numbers[number];
    const SparsePlan::Array& cells = tree->plan.arrays[array];
    views[number] = sparse_view({tree, {.plan = &tree->plan, .level = cells.level, .members = {array}}}, cells.element,
                                cells.level, nodes[number].origins);
  }
  return views;
}

View sparse_view(SparsePart part, const ValueType& element, int shaped_like, std::span<const std::int64_t> origins) {
  View::State state{.device = part.tree->device, .element = element, .annex = part.tree->annex};
  const SparsePlan::Level& level = part.tree->plan.levels[shaped_like];
  for (const int axis : level.axes) {
    state.layout.axes.push_back({origins.empty() ? 0 : origins[state.layout.axes.size()], {{level.shape[axis], 0}}});
  }
  add_component_axis(state.layout, element.shape);
  state.sparse = std::make_shared<const SparsePart>(std::move(part));
  return View(std::make_shared<const View::State>(std::move(state)));
}

View sparse_component(const View& field, int number) {
  SparsePart part = *field.state().sparse;
  passes::SparseMeaning& meaning = part.meaning;
  if (part.tree->plan.arrays[meaning.members[0]].element.shape.rank > 0) {
    meaning.component = number;
  } else {
    meaning.members = {meaning.members[number]};
    meaning.level = part.tree->plan.arrays[meaning.members[0]].level;
  }
  const int level = meaning.level;
  return sparse_view(std::move(part), {field.element_type().scalar}, level, field.origins());
}

View join_sparse(std::span<const View> components, const Shape& shape) {
  std::vector<int> members;
  for (const View& component : components) {
    const SparsePart* const part = component.state().sparse.get();
    if (part == nullptr || part->tree != components[0].state().sparse->tree ||
        part->meaning.component != SparsePlan::none) {
      throw Error(ErrorKind::argument, "if one component of a field is sparse, all must be sparse members of one tree");
    }
    members.push_back(part->meaning.members[0]);
  }
  SparsePart whole = *components[0].state().sparse;
  whole.meaning.members = std::move(members);
  const int level = whole.meaning.level;
  return sparse_view(std::move(whole), {components[0].element_type().scalar, shape}, level, components[0].origins());
}

lang::ArrayRef SparseCaptures::add(const View& view, lang::Context& context) {
  for (const auto& [known, reference] : views_) {
    if (known.state().sparse->meaning == view.state().sparse->meaning && known.layout() == view.layout())
      return reference;
  }
  return views_.emplace_back(view, context.add_stand_in(view.element_type(), view.layout())).second;
}

std::optional<ir::LocationId> SparseCaptures::lower(
    lang::Context& context, const std::function<void(const View&, const lang::ArrayRef&)>& capture) const {
  std::map<std::uint32_t, passes::SparseMeaning> meanings;
  std::map<const SparsePlan*, const SparseTree*> trees;
  for (const auto& [view, reference] : views_) {
    const auto& [tree, meaning] = *view.state().sparse;
    meanings[reference.memory().index] = meaning;
    trees[meaning.plan] = tree.get();
  }
  ir::Function& kernel = context.builder.function();
  const auto is_use = [&](const ir::Op& op) { return op.memory && meanings.contains(op.memory.index); };
  const auto first = meanings.empty() ? kernel.ops.end() : std::ranges::find_if(kernel.ops, is_use);
  if (first == kernel.ops.end()) return std::nullopt;
  const ir::LocationId location = first->location;

  passes::SparseKernel lowered =
      passes::lower_sparse(context, meanings, trees.begin()->second->device.state().is_gpu());
  kernel = std::move(lowered.function);
  for (const auto& [plan, array, reference] : lowered.captures) capture(trees.at(plan)->arrays[array], reference);
  return location;
}

}  // namespace raddle::driver
