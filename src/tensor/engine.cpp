#include "tensor/engine.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "driver/device_state.h"
#include "driver/route.h"
#include "driver/view_state.h"
#include "tensor/schedule.h"

namespace raddle::tensor {
namespace {

constexpr std::size_t max_schedules = 2048;

struct Attachment final : driver::DeferredWork {
  explicit Attachment(const Device& device) : engine(device) {}

  void before_write(const View::State* cells) override {
    const Lock lock(engine.mutex);
    engine.before_write(cells);
  }

  Engine engine;
};

/// Which nodes must be stored. Besides the roots, these are the ones that would otherwise be computed over and over.
std::vector<bool> find_kept(std::span<Node* const> order, std::span<Node* const> roots) {
  std::vector<bool> kept(order.size());
  std::vector<bool> repeats_work(order.size());
  std::vector<int> uses(order.size());
  for (const Node* const node : order) {
    if (node->is_realised()) continue;
    bool repeats = node->was_computed;
    for (const NodePtr& operand : node->operands) {
      repeats = repeats || repeats_work[operand->slot];
      const bool has_other_readers = ++uses[operand->slot] < operand.use_count();
      if (operand->kind == Node::Kind::product) kept[operand->slot] = has_other_readers || operand->keeps_graph;
    }
    repeats_work[node->slot] = repeats;
    kept[node->slot] = repeats && node->variables > 0;
  }
  for (const Node* const root : roots) kept[root->slot] = true;
  return kept;
}

}  // namespace

Variable::Variable(NodePtr value)
    : device(value->device), engine(value->engine), type(value->type), size(value->size), node_(std::move(value)) {
  const Lock lock(engine.mutex);
  ++node_->variables;
  next_ = std::exchange(engine.newest_variable_, this);
  if (next_ != nullptr) next_->previous_ = this;
}

Variable::~Variable() {
  const Lock lock(engine.mutex);
  --node_->variables;
  if (is_shared) node_->has_sharer = false;
  (previous_ != nullptr ? previous_->next_ : engine.newest_variable_) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
  node_.reset();
}

void Variable::set(NodePtr value) {
  --node_->variables;
  node_ = std::move(value);
  ++node_->variables;
}

Engine& Engine::of(const Device& device) {
  Device::State& state = device.state();
  const std::scoped_lock lock(state.library_mutex);
  if (!state.tensors) state.tensors = std::make_unique<Attachment>(device);
  return static_cast<Attachment&>(*state.tensors).engine;
}

Engine::Engine(const Device& device) : pool(Device::State::unowned(device)), device_(Device::State::unowned(device)) {}

std::vector<Node*> Engine::sort(std::span<Node* const> roots) {
  ++visit_;
  std::vector<Node*> order;
  std::vector<Node*> path;
  for (Node* const root : roots) {
    if (std::exchange(root->visit, visit_) != visit_) path.push_back(root);
    while (!path.empty()) {
      Node* const node = path.back();
      // The deepest operand goes first, so that the shallow ones stand near their reader, and fuse with it.
      Node* next = nullptr;
      for (const NodePtr& operand : node->operands) {
        if (operand->visit != visit_ && (next == nullptr || operand->depth > next->depth)) next = operand.get();
      }
      if (next != nullptr && !node->is_realised()) {
        next->visit = visit_;
        path.push_back(next);
      } else {
        node->slot = static_cast<int>(order.size());
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

void Engine::realise(const NodePtr& root) { realise(std::array{root.get()}); }

void Engine::realise(std::span<Node* const> roots) {
  if (std::ranges::all_of(roots, &Node::is_realised)) return;
  // Buffers are reused in the order of launches, which a stream would not keep, nor a recording or a tape.
  const driver::Bypass bypass;
  const std::vector<Node*> order = sort(roots);
  const std::vector<bool> kept = find_kept(order, roots);
  std::string key = key_of(order, kept);
  auto known = schedules_.find(key);
  if (known == schedules_.end()) {
    auto made = std::make_shared<const Schedule>(make_schedule(device_, order, kept));
    if (schedules_.size() == max_schedules) schedules_.clear();
    known = schedules_.emplace(std::move(key), std::move(made)).first;
    ++schedules_made;
  }
  const std::shared_ptr<const Schedule> schedule = known->second;
  for (Node* const node : order) node->was_computed = !node->operands.empty() && node->kind != Node::Kind::view;
  run(*schedule, order);
}

void Engine::share(Variable& variable) {
  if (variable.is_shared) return;
  realise(variable.node());
  // Two variables may hold one node, but must not share its memory.
  if (variable.node()->is_shared) {
    const Node& node = *variable.node();
    variable.set(make_node(Node::Kind::map, Op::cast, node.type, node.size, {variable.node()}));
    realise(variable.node());
  }
  Node& node = *variable.node();
  if (std::exchange(node.is_pooled, false)) pool.forget(node.cells);
  variable.is_shared = node.is_shared = node.has_sharer = true;
  if (std::has_single_bit(shared_.size())) std::erase_if(shared_, [](const auto& leaf) { return leaf.expired(); });
  shared_.push_back(variable.node());
  device_.state().watcher = device_.state().tensors.get();
}

void Engine::before_write(const View::State* cells) {
  std::vector<NodePtr> leaves;
  std::erase_if(shared_, [&](const std::weak_ptr<Node>& weak) {
    NodePtr leaf = weak.lock();
    if (!leaf || !leaf->is_shared) return true;
    if (cells == nullptr || driver::may_overlap(leaf->cells.state(), *cells)) leaves.push_back(std::move(leaf));
    return false;
  });
  if (shared_.empty()) device_.state().watcher = nullptr;
  // One reference is ours, and the variable that shares it is meant to see the write.
  const auto is_unread = [](const NodePtr& leaf) { return leaf.use_count() == (leaf->has_sharer ? 2 : 1); };
  std::erase_if(leaves, is_unread);
  if (leaves.empty()) return;
  realise_readers(leaves);
  for (const NodePtr& leaf : leaves) {
    if (!is_unread(leaf)) part_with(leaf);
  }
}

bool Engine::reads(Node& node, const View::State& cells) {
  return std::ranges::any_of(sort(std::array{&node}), [&](const Node* read) {
    return read->is_shared && driver::may_overlap(read->cells.state(), cells);
  });
}

const SourceLocation& Engine::intern(const SourceLocation& where) {
  return lines_.try_emplace({where.line, where.file}, where).first->second;
}

void Engine::realise_readers(const std::vector<NodePtr>& leaves) {
  std::vector<Node*> pending;
  for (const Variable* variable = newest_variable_; variable != nullptr; variable = variable->next_) {
    if (!variable->node_->is_realised()) pending.push_back(variable->node_.get());
  }
  const std::vector<Node*> order = sort(pending);
  std::vector<bool> reads_leaf(order.size());
  for (const NodePtr& leaf : leaves) {
    if (leaf->visit == visit_) reads_leaf[leaf->slot] = true;
  }
  for (const Node* const node : order) {
    if (node->is_realised()) continue;
    reads_leaf[node->slot] =
        std::ranges::any_of(node->operands, [&](const NodePtr& operand) { return reads_leaf[operand->slot]; });
  }
  std::erase_if(pending, [&](const Node* node) { return !reads_leaf[node->slot]; });
  realise(pending);
}

void Engine::part_with(const NodePtr& leaf) {
  const NodePtr heir = make_leaf(leaf->device, Node::Kind::buffer, leaf->type, leaf->size);
  heir->cells = leaf->cells;
  const NodePtr copy = make_node(Node::Kind::map, Op::cast, leaf->type, leaf->size, {heir});
  realise(copy);
  leaf->cells = copy->cells;
  leaf->is_pooled = std::exchange(copy->is_pooled, false);
  heir->is_shared = std::exchange(leaf->is_shared, false);
  heir->has_sharer = std::exchange(leaf->has_sharer, false);
  for (Variable* variable = newest_variable_; variable != nullptr; variable = variable->next_) {
    if (variable->is_shared && variable->node_ == leaf) variable->set(heir);
  }
  shared_.push_back(heir);
}

}  // namespace raddle::tensor
