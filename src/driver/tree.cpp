#include "raddle/driver/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/components.h"
#include "driver/annex.h"
#include "driver/device_state.h"
#include "driver/reject.h"
#include "driver/sparse_tree.h"
#include "driver/view_state.h"

namespace raddle {
namespace {

using driver::reject;

/// Far more than any machine has, and small enough that sums of sizes cannot overflow.
constexpr std::int64_t size_limit = std::int64_t{1} << 56;

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  if (b != 0 && a > size_limit / b) throw Error(ErrorKind::device, "out of memory: the field is too large to address");
  return a * b;
}

/// An odd number of cache lines, so that the same cell of one array after another falls in different sets.
std::int64_t padded(std::int64_t bytes) {
  constexpr std::int64_t line = 128;
  return (((bytes + line - 1) / line) | 1) * line;
}

using Node = driver::TreeNode;
using Kind = lib::SparsePlan::Kind;

/// In bytes. A member is a single cell.
struct Placement {
  std::int64_t offset = 0;  ///< In the parent's cell.
  std::int64_t cell = 0;
  std::int64_t size = 0;
  std::int64_t alignment = 1;
};

/// Blocking that changes no address would only cost a division.
void simplify(std::vector<Layout::Digit>& digits) {
  std::vector<Layout::Digit> merged{digits.front()};
  for (const Layout::Digit& lower : std::span(digits).subspan(1)) {
    Layout::Digit& higher = merged.back();
    if (lower.extent == 1) continue;
    if (higher.extent <= 1 || lower.extent == 0 || higher.stride == lower.extent * lower.stride) {
      higher = {higher.extent * lower.extent, lower.stride};
    } else {
      merged.push_back(lower);
    }
  }
  digits = std::move(merged);
}

struct Allocation {
  std::shared_ptr<const runtime::Buffer> buffer;
  std::shared_ptr<driver::Annex> annex;
};

Allocation make_buffer(const Device& device, std::int64_t bytes, std::int64_t margin) {
  runtime::Backend& backend = *device.state().backend;
  backend.release_finished();
  return {backend.allocate(bytes, margin), std::make_shared<driver::Annex>(driver::Annex{.margin = margin})};
}

void add_view(std::vector<View>& views, View::State member, const Device& device, const Allocation& allocation) {
  if (member.sparse) {
    views.emplace_back(std::make_shared<const View::State>(std::move(member)));
    return;
  }
  member.device = device;
  member.buffer = allocation.buffer;
  member.annex = allocation.annex;
  member.address += allocation.buffer->address();
  member.member = static_cast<int>(views.size());
  views.push_back(View::State::finish(std::move(member)));
}

}  // namespace

struct LayoutTree::Nodes {
  std::vector<Node> all{1};
  std::vector<int> members;

  void check_level(Level level) const {
    if (level < 0 || level >= std::ssize(all) || all[level].element) reject("the tree has no such level");
  }

  int add(Node node) {
    const auto number = static_cast<int>(all.size());
    node.is_sparse = node.kind != Kind::dense || all[node.parent].is_sparse;
    all[node.parent].children.push_back(number);
    all.push_back(std::move(node));
    return number;
  }

  Level add_level(Kind kind, Level parent, std::span<const int> axes, std::span<const std::int64_t> extents,
                  std::int64_t capacity = 0) {
    check_level(parent);
    if (axes.size() != extents.size())
      reject(fmt::format("{} axes cannot take {} extents", axes.size(), extents.size()));
    const int least = kind != Kind::dense || all[parent].is_sparse ? 1 : 0;
    for (std::size_t split = 0; split < axes.size(); ++split) {
      if (axes[split] < 0) reject(fmt::format("there is no axis {}", axes[split]));
      if (std::ranges::count(axes, axes[split]) > 1) reject(fmt::format("a level splits axis {} twice", axes[split]));
      if (extents[split] < least) reject(fmt::format("an axis cannot have an extent of {}", extents[split]));
    }
    if (capacity < 0) reject(fmt::format("a level cannot have a capacity of {}", capacity));
    return add({.parent = parent,
                .kind = kind,
                .axes = {axes.begin(), axes.end()},
                .extents = {extents.begin(), extents.end()},
                .capacity = capacity});
  }

  /// Children come after their parents, so one sweep backwards sizes them all.
  [[nodiscard]] std::vector<Placement> measure() const {
    std::vector<Placement> placements(all.size());
    for (std::size_t number = all.size() - 1; number > 0; --number) {
      const Node& node = all[number];
      if (node.is_sparse) continue;
      Placement& placement = placements[number];
      if (node.element) {
        placement.alignment = byte_size(node.element->scalar);
        placement.cell = placement.alignment * node.element->shape.size();
      }
      const auto pad = [&](std::int64_t alignment) { placement.cell += -placement.cell & (alignment - 1); };
      for (const int child : node.children) {
        pad(placements[child].alignment);
        placements[child].offset = placement.cell;
        placement.cell = checked_product(placement.cell + placements[child].size, 1);
        placement.alignment = std::max(placement.alignment, placements[child].alignment);
      }
      pad(placement.alignment);
      placement.size = placement.cell;
      for (const std::int64_t extent : node.extents) placement.size = checked_product(placement.size, extent);
    }
    return placements;
  }

  [[nodiscard]] Layout layout(int member, const std::vector<Placement>& placements) const {
    const ValueType element = all[member].element.value_or(ValueType{});
    std::map<int, std::vector<Layout::Digit>> digits;
    for (int level = all[member].parent; level != root; level = all[level].parent) {
      const Node& node = all[level];
      std::int64_t stride = placements[level].cell / byte_size(element.scalar);
      for (std::size_t split = node.axes.size(); split-- > 0;) {
        std::vector<Layout::Digit>& axis = digits[node.axes[split]];
        axis.insert(axis.begin(), {node.extents[split], stride});
        stride *= node.extents[split];
      }
    }
    Layout layout;
    for (auto& [number, axis] : digits) {
      simplify(axis);
      layout.axes.push_back({all[member].origins[layout.axes.size()], std::move(axis)});
    }
    add_component_axis(layout, element.shape);
    return layout;
  }

  /// The child of the root that a member hangs from, and the member's offset in it.
  [[nodiscard]] std::pair<int, std::int64_t> top_of(int member, const std::vector<Placement>& placements) const {
    std::int64_t offset = 0;
    for (; all[member].parent != root; member = all[member].parent) offset += placements[member].offset;
    return {member, offset};
  }

  /// A step past the edge on every axis at once goes less than two rows astray.
  [[nodiscard]] std::int64_t margin(int top, const std::vector<Placement>& placements) const {
    const std::int64_t rows = all[top].extents.empty() ? 1 : std::max<std::int64_t>(all[top].extents.front(), 1);
    return 2 * (placements[top].size / rows);
  }

  /// All but its storage. The address counts from the start of the buffer.
  [[nodiscard]] View::State describe(int member, std::int64_t offset, const std::vector<Placement>& placements) const {
    return {.address = static_cast<runtime::Address>(offset),
            .element = all[member].element.value_or(ValueType{}),
            .layout = layout(member, placements)};
  }
};

LayoutTree::LayoutTree() : nodes_(std::make_unique<Nodes>()) {}
LayoutTree::~LayoutTree() = default;
LayoutTree::LayoutTree(LayoutTree&&) noexcept = default;
LayoutTree& LayoutTree::operator=(LayoutTree&&) noexcept = default;

LayoutTree::Level LayoutTree::dense(Level parent, std::span<const int> axes, std::span<const std::int64_t> extents) {
  return nodes_->add_level(Kind::dense, parent, axes, extents);
}

LayoutTree::Level LayoutTree::bitmasked(Level parent, std::span<const int> axes,
                                        std::span<const std::int64_t> extents) {
  return nodes_->add_level(Kind::bitmasked, parent, axes, extents);
}

LayoutTree::Level LayoutTree::pointer(Level parent, std::span<const int> axes, std::span<const std::int64_t> extents,
                                      std::int64_t capacity) {
  return nodes_->add_level(Kind::pointer, parent, axes, extents, capacity);
}

LayoutTree::Level LayoutTree::hash(Level parent, std::span<const int> axes, std::span<const std::int64_t> extents,
                                   std::int64_t capacity) {
  if (axes.empty()) reject("a hash level needs an axis");
  return nodes_->add_level(Kind::hash, parent, axes, extents, capacity);
}

LayoutTree::Level LayoutTree::dynamic(Level parent, int axis, std::int64_t length, std::int64_t chunk,
                                      std::int64_t capacity) {
  nodes_->check_level(parent);
  for (Level above = parent; above != root; above = nodes_->all[above].parent) {
    if (std::ranges::count(nodes_->all[above].axes, axis) > 0) {
      reject(fmt::format("a dynamic level needs an axis of its own, but a level above it splits axis {}", axis));
    }
  }
  if (chunk < 0) reject(fmt::format("a list cannot have chunks of {}", chunk));
  const Level level = nodes_->add_level(Kind::list, parent, {&axis, 1}, {&length, 1}, capacity);
  nodes_->all[level].chunk = chunk;
  return level;
}

LayoutTree::Member LayoutTree::place(Level level, const ValueType& element, std::span<const std::int64_t> origins) {
  driver::check_element(element);
  const std::size_t rank = extents(level).size();
  if (!origins.empty() && origins.size() != rank) {
    reject(fmt::format("a field of rank {} cannot take {} offsets", rank, origins.size()));
  }
  for (const std::int64_t origin : origins) {
    if (origin < -size_limit || origin > size_limit) reject(fmt::format("an offset of {} is too large", origin));
  }
  Node node{.parent = level, .element = element, .origins = {origins.begin(), origins.end()}};
  node.origins.resize(rank);
  nodes_->members.push_back(nodes_->add(std::move(node)));
  return static_cast<Member>(nodes_->members.size()) - 1;
}

std::vector<std::int64_t> LayoutTree::extents(Level level) const {
  nodes_->check_level(level);
  std::map<int, std::int64_t> by_axis;
  for (; level != root; level = nodes_->all[level].parent) {
    const Node& node = nodes_->all[level];
    for (std::size_t split = 0; split < node.axes.size(); ++split) {
      std::int64_t& extent = by_axis.try_emplace(node.axes[split], 1).first->second;
      extent = checked_product(extent, node.extents[split]);
    }
  }
  std::vector<std::int64_t> extents;
  extents.reserve(by_axis.size());
  for (const auto& [axis, extent] : by_axis) extents.push_back(extent);
  return extents;
}

std::vector<View> LayoutTree::allocate(const Device& device) const {
  const std::vector<Placement> placements = nodes_->measure();
  // The root has one cell, so its children gain nothing by lying together. Each gets a buffer, freed on its own.
  std::map<int, Allocation> allocations;
  const std::map<int, View> sparse = driver::allocate_sparse(device, nodes_->all);
  std::vector<View> views;
  for (const int member : nodes_->members) {
    if (sparse.contains(member)) {
      views.push_back(sparse.at(member));
      continue;
    }
    const auto [top, offset] = nodes_->top_of(member, placements);
    Allocation& allocation = allocations[top];
    if (!allocation.buffer) allocation = make_buffer(device, placements[top].size, nodes_->margin(top, placements));
    add_view(views, nodes_->describe(member, offset, placements), device, allocation);
  }
  return views;
}

std::vector<View> LayoutTree::allocate_together(const Device& device, std::span<const LayoutTree* const> trees) {
  std::vector<View::State> members;
  std::int64_t bytes = 0;
  std::int64_t margin = 0;
  for (const LayoutTree* const tree : trees) {
    const Nodes& nodes = *tree->nodes_;
    const std::vector<Placement> placements = nodes.measure();
    std::map<int, std::int64_t> starts;
    const std::map<int, View> sparse = driver::allocate_sparse(device, nodes.all);
    for (const int member : nodes.members) {
      if (sparse.contains(member)) {
        members.push_back(sparse.at(member).state());
        continue;
      }
      const auto [top, offset] = nodes.top_of(member, placements);
      if (starts.try_emplace(top, bytes).second) {
        bytes = checked_product(bytes + padded(placements[top].size), 1);
        margin = std::max(margin, nodes.margin(top, placements));
      }
      members.push_back(nodes.describe(member, starts[top] + offset, placements));
    }
  }
  const Allocation allocation = make_buffer(device, bytes, margin);
  std::vector<View> views;
  for (View::State& member : members) add_view(views, std::move(member), device, allocation);
  return views;
}

}  // namespace raddle
