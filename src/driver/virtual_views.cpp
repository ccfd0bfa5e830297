#include "driver/virtual_views.h"

#include <algorithm>

#include "driver/annex.h"
#include "driver/quantised_part.h"
#include "driver/sparse_tree.h"
#include "raddle/driver/sparse.h"

namespace raddle::driver {
namespace {

using autodiff::StandIn;
using passes::SparseMeaning;
using Component = QuantisedPart::Component;
using Role = SparseMeaning::Role;

StandIn::Kind kind_of(Role role) {
  switch (role) {
    case Role::field:
      return StandIn::Kind::sparse;
    case Role::activity:
    case Role::lengths:
      return StandIn::Kind::switches;
    case Role::empty:
      return StandIn::Kind::empty;
    case Role::visit:
      return StandIn::Kind::visit;
    case Role::freeze:
      return StandIn::Kind::freeze;
  }
  return StandIn::Kind::hint;
}

bool overlap(const SparseMeaning& a, const SparseMeaning& b) {
  if (a.role != Role::field || b.role != Role::field) return a == b;
  constexpr int all = lib::SparsePlan::none;
  return a.plan == b.plan && std::ranges::find_first_of(a.members, b.members) != a.members.end() &&
         (a.component == b.component || a.component == all || b.component == all);
}

bool overlap(const Component& a, const Component& b) {
  if (!may_overlap(a.words.state(), b.words.state())) return false;
  if (a.packing != b.packing || a.member == b.member) return true;
  const Packing::Member& ours = a.packing.members()[a.member];
  const Packing::Member& theirs = b.packing.members()[b.member];
  return ours.shares_exponent && theirs.shares_exponent && ours.exponent_offset == theirs.exponent_offset;
}

}  // namespace

bool virtual_views_overlap(const View::State& a, const View::State& b) {
  if (!a.quantised && b.quantised) return virtual_views_overlap(b, a);
  if (!a.quantised) return a.sparse && b.sparse && overlap(a.sparse->meaning, b.sparse->meaning);
  return std::ranges::any_of(a.quantised->components, [&](const Component& ours) {
    if (!b.quantised) return may_overlap(ours.words.state(), b);
    return std::ranges::any_of(b.quantised->components, [&](const Component& theirs) { return overlap(ours, theirs); });
  });
}

bool have_same_parts(const View::State& a, const View::State& b) {
  if (a.sparse && b.sparse) return a.sparse->meaning == b.sparse->meaning;
  const auto is_same = [](const Component& ours, const Component& theirs) {
    return same_cells(ours.words.state(), theirs.words.state()) && ours.packing == theirs.packing &&
           ours.member == theirs.member && ours.cells == theirs.cells;
  };
  return a.quantised && b.quantised && std::ranges::equal(a.quantised->components, b.quantised->components, is_same);
}

StandIn stand_in_of(const View& view) {
  StandIn stand_in;
  std::set<int> levels;
  const auto lies_in = [&](const SparseMeaning& meaning) {
    stand_in.trees.insert(meaning.plan);
    levels.insert(meaning.level);
    for (const int member : meaning.members) levels.insert(meaning.plan->arrays[member].level);
  };
  if (view.is_sparse()) {
    stand_in.kind = kind_of(view.state().sparse->meaning.role);
    lies_in(view.state().sparse->meaning);
  } else {
    for (const Component& component : view.state().quantised->components) {
      stand_in.kind = StandIn::Kind::quantised;
      if (component.words.is_sparse()) lies_in(component.words.state().sparse->meaning);
    }
  }
  if (levels.size() == 1) stand_in.level = *levels.begin();
  return stand_in;
}

bool is_inert(const View& view) { return view.is_virtual() && stand_in_of(view).is_inert(); }

bool is_structure(const View::State& view) { return view.sparse && view.sparse->meaning.role != Role::field; }

bool share_tree(const View::State& a, const View::State& b) {
  return a.sparse && b.sparse && a.sparse->meaning.plan == b.sparse->meaning.plan;
}

View whole_tree(const std::shared_ptr<SparseTree>& tree) {
  return sparse_view({tree, {&tree->plan, Role::empty}}, {Scalar::u1}, lib::SparsePlan::root);
}

View in_tree(const View& view, const std::shared_ptr<SparseTree>& tree) {
  auto twin = std::make_shared<View::State>(view.state());
  SparsePart part{tree, view.state().sparse->meaning};
  part.meaning.plan = &tree->plan;
  twin->sparse = std::make_shared<const SparsePart>(std::move(part));
  twin->annex = tree->annex;
  return View(std::move(twin));
}

std::shared_ptr<SparseTree> add_shadow_tree(const View& view, Derivative kind) {
  const std::shared_ptr<SparseTree>& original = view.state().sparse->tree;
  auto shadow = std::make_unique<SparseTree>(static_cast<const SparseLayout&>(*original), original->device);
  shadow->nodes = original->nodes;
  for (const View& array : original->arrays) {
    shadow->arrays.push_back(View::allocate(shadow->device, array.element_type(), array.extents(), array.origins()));
  }
  for (lib::SparsePlan::Level& level : shadow->plan.levels) {
    level.description.insert(0, kind == Derivative::gradient ? "the gradient of " : "the dual of ");
  }
  const std::shared_ptr<SparseTree> tree(original, original->shadows.emplace_back(std::move(shadow)).get());
  tree->annex = std::make_shared<Annex>(
      Annex{.margin = 0, .holds_gradients = kind == Derivative::gradient, .tree = tree, .original = original});
  return tree;
}

void activate_like_original(const View& field, const lang::LoopConfig& config) {
  const std::shared_ptr<SparseTree> original = field.is_sparse() ? field.state().annex->original.lock() : nullptr;
  if (!original) return;
  SparseLevel(field).activate(SparseLevel(in_tree(field, original)).begin_for({}, {.serial = config.serial}));
  lang::end_loop();
}

View::State unowned(View::State view) {
  if (view.sparse) view.sparse = std::make_shared<const SparsePart>(SparsePart{nullptr, view.sparse->meaning});
  return view;
}

View owned(const View& view) {
  if (!view.is_sparse() || view.state().sparse->tree) return view;
  const std::shared_ptr<SparseTree> tree = view.state().annex->tree.lock();
  return tree ? in_tree(view, tree) : View();
}

}  // namespace raddle::driver
