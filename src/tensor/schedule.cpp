#include "tensor/schedule.h"

#include <algorithm>
#include <utility>

#include "tensor/engine.h"
#include "tensor/kernels.h"

namespace raddle::tensor {
namespace {

using Kind = Node::Kind;

class Key {
 public:
  void add(const Node& node, bool is_kept) {
    const Kind kind = node.is_realised() ? Kind::buffer : node.kind;
    words_.push_back(static_cast<int>(kind) | (static_cast<int>(node.type.scalar) << 8) |
                     (node.type.is_complex ? 1 << 16 : 0));
    words_.push_back(node.size);
    if (node.is_realised()) return;
    words_.push_back(static_cast<int>(node.op) | (is_kept ? 1 << 8 : 0) | (std::ssize(node.operands) << 16));
    for (const NodePtr& operand : node.operands) words_.push_back(operand->slot);
    if (node.op == Op::wrap_index) words_.push_back(reinterpret_cast<std::intptr_t>(node.where));
    if (kind == Kind::view) add_move(node);
    if (kind == Kind::product) add({node.product.rows, node.product.columns, node.product.depth});
  }

  [[nodiscard]] std::string bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(std::int64_t)};
  }

 private:
  void add(const Sizes& words) { words_.insert(words_.end(), words.begin(), words.end()); }

  void add_move(const Node& view) {
    const Move& move = *view.move;
    const auto [unit, count] = Shift(view);
    words_.insert(words_.end(), {std::ssize(move.shape), move.offset - (count * unit), count > 0 ? unit : 0});
    add(move.shape);
    add(move.strides);
    if (!move.padding) return;
    add(move.padding->start);
    add(move.padding->extents);
  }

  Sizes words_;
};

/// Cells for the node to be computed in, which go back to the pool if that fails.
NodePtr cells_for(const Node& node, Type type, std::int64_t size) {
  auto holder = std::make_shared<Node>(node.device, node.engine, Kind::buffer, type, size);
  holder->cells = node.engine.pool.take(type, size);
  holder->is_pooled = true;
  return holder;
}
NodePtr cells_for(const Node& node) { return cells_for(node, node.type, node.size); }

/// The base itself, if nothing else can see it change.
NodePtr cells_to_scatter_into(const Node& node) {
  const NodePtr& base = node.operands[0];
  if (base.use_count() == 1 && !node.keeps_graph && !base->is_shared) return base;
  NodePtr holder = cells_for(node);
  node.engine.mutex.do_long_work([&] { holder->cells.assign(base->cells); });
  return holder;
}

void hand_over(Node& holder, Node& node) {
  node.cells = holder.cells;
  node.is_pooled = std::exchange(holder.is_pooled, false);
  node.was_computed = false;
  node.depth = 0;
}

void call(Node& node) {
  std::vector<View> inputs(node.operands.size());
  std::ranges::transform(node.operands, inputs.begin(), &Node::cells);
  const NodePtr holder = cells_for(node);
  node.engine.mutex.do_long_work([&] { (*node.routine)(inputs, holder->cells); });
  hand_over(*holder, node);
  node.drop_graph();
}

}  // namespace

std::string key_of(std::span<Node* const> order, const std::vector<bool>& kept) {
  Key key;
  for (const Node* const node : order) key.add(*node, kept[node->slot]);
  return key.bytes();
}

Schedule make_schedule(const Device& device, std::span<Node* const> order, const std::vector<bool>& kept) {
  Schedule schedule;
  for (const auto& [slot, formula] : fuse(device, order, kept)) {
    Schedule::Launch& launch = schedule.launches.emplace_back(Schedule::Launch{slot});
    if (!formula) continue;
    order[slot]->engine.mutex.do_long_work(
        [&, &wanted = *formula] { launch.program = trace(device, wanted, launch.workspaces); });
    launch.inputs = formula->inputs;
    launch.arguments = formula->arguments;
    for (const Formula::Output& output : formula->outputs) launch.outputs.push_back(output.array.slot);
  }
  return schedule;
}

void run(const Schedule& schedule, std::span<Node* const> order) {
  // A shift is measured as it was for the key, before any source is realised.
  std::vector<Bits> scalars;
  for (const Schedule::Launch& launch : schedule.launches) {
    for (const auto& [slot, type, is_shift] : launch.arguments) {
      scalars.push_back(is_shift ? static_cast<Bits>(Shift(*order[slot]).count) : order[slot]->value[0]);
      if (type.is_complex) scalars.push_back(order[slot]->value[1]);
    }
  }
  auto scalar = scalars.begin();
  std::vector<Argument> arguments;
  std::vector<NodePtr> holders;
  for (const Schedule::Launch& launch : schedule.launches) {
    Node& root = *order[launch.slot];
    ++root.engine.launches;
    if (!launch.program) {
      call(root);
      continue;
    }
    arguments.clear();
    for (const Formula::Array& input : launch.inputs) arguments.push_back({.view = &order[input.slot]->cells});
    for (const int slot : launch.outputs) {
      holders.push_back(root.kind == Kind::scatter ? cells_to_scatter_into(root) : cells_for(*order[slot]));
      arguments.push_back({.view = &holders.back()->cells});
    }
    for (const Formula::Argument& argument : launch.arguments) {
      for (int part = argument.type.is_complex ? 2 : 1; part > 0; --part) arguments.push_back({*scalar++});
    }
    for (const Formula::Array& workspace : launch.workspaces) {
      arguments.push_back({.view = &holders.emplace_back(cells_for(root, workspace.type, workspace.size))->cells});
    }
    if (root.size > 0) root.engine.mutex.do_long_work([&] { launch.program->launch(arguments); });
    // Later outputs are operands of earlier ones, which keep them alive until their own turn.
    for (std::size_t number = launch.outputs.size(); number-- > 0;) {
      hand_over(*holders[number], *order[launch.outputs[number]]);
      order[launch.outputs[number]]->drop_graph();
    }
    holders.clear();
  }
}

}  // namespace raddle::tensor
