#include "tensor/trail.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace raddle::tensor {
namespace {

/// A node with the same elements, which is not on the trail. It is a view, since those cost nothing anywhere.
NodePtr alias_of(const Tensor& x) {
  const Lock lock(Graph::variable(x).engine.mutex);
  NodePtr source = Graph::node(x);
  if (source->size == 0) return source;
  auto alias = std::make_shared<Node>(source->device, source->engine, Node::Kind::view, source->type, source->size);
  alias->move = std::make_shared<const Move>(Move{.shape = {source->size}, .strides = {1}});
  alias->depth = source->is_realised() ? 0 : source->depth + 1;
  note_operand(*alias, *source);
  alias->operands.push_back(std::move(source));
  return alias;
}

NodePtr tracked_alias_of(const Tensor& x, std::shared_ptr<const Rule> rule) {
  NodePtr alias = alias_of(x);
  alias->keeps_graph = alias->size > 0 && is_float(alias->type.scalar);
  alias->engine.trail.push_back({alias, std::move(rule)});
  return alias;
}

class Differentiation {
 public:
  explicit Differentiation(const Tensors& inputs) : engine_(Graph::variable(inputs.front()).engine) {
    const Lock lock(engine_.mutex);
    for (const Tensor& input : inputs) inputs_.push_back(tracked_alias_of(input, nullptr));
    start_ = std::ssize(engine_.trail);
    ++engine_.differentiations;
  }

  ~Differentiation() {
    const Lock lock(engine_.mutex);
    if (--engine_.differentiations > 0) return;
    for (const Engine::Tracked& step : std::exchange(engine_.trail, {})) {
      const NodePtr node = step.node.lock();
      if (!node) continue;
      node->keeps_graph = false;
      if (node->is_realised()) node->drop_graph();
    }
  }
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;

  [[nodiscard]] Tensor stand_in(std::size_t number, const Sizes& shape) const {
    return Graph::tensor(inputs_[number], shape);
  }

  /// It holds no lock while it walks, since a rule may run the user's code.
  void walk_back(const Tensor& value) {
    const NodePtr root = Graph::node(value);
    gradients_[root.get()] = full(value.device(), {1}, 1, value.type());
    const std::vector<Engine::Tracked> steps = own_steps();
    const Rule* last_rule = nullptr;
    for (const auto& [weak, rule] : std::views::reverse(steps)) {
      if (!rule) {
        if (const NodePtr node = weak.lock()) follow(node);
      } else if (std::exchange(last_rule, rule.get()) != rule.get()) {
        follow(*rule);
      }
    }
  }

  Tensor gradient(std::size_t number, const Tensor& input) {
    const Gradient found = take(*inputs_[number]);
    return found ? snapshot(Graph::reshaped(*found, input.shape()))
                 : full(input.device(), input.shape(), 0, input.type());
  }

 private:
  [[nodiscard]] std::vector<Engine::Tracked> own_steps() const {
    const Lock lock(engine_.mutex);
    return {engine_.trail.begin() + start_, engine_.trail.end()};
  }

  Gradient take(const Node& node) {
    auto entry = gradients_.extract(&node);
    return entry ? std::move(entry.mapped()) : std::nullopt;
  }

  void follow(const NodePtr& node) {
    const Gradient seed = take(*node);
    for (int number = 0; seed && number < std::ssize(node->operands); ++number) {
      const NodePtr& operand = node->operands[number];
      if (operand->keeps_graph) pull_back(node, number, *seed, gradients_[operand.get()]);
    }
  }

  void follow(const Rule& rule) {
    std::vector<Gradient> seeds;
    for (const Tensor& output : rule.outputs) {
      const Gradient seed = take(*Graph::node(output));
      seeds.push_back(seed ? Gradient(Graph::reshaped(*seed, output.shape())) : std::nullopt);
    }
    if (std::ranges::none_of(seeds, &Gradient::has_value)) return;
    const std::vector<Gradient> shares = rule.pullback(seeds, rule.outputs);
    for (std::size_t number = 0; number < shares.size(); ++number) {
      const Gradient& share = shares[number];
      if (share && rule.inputs[number]->keeps_graph) accumulate(gradients_[rule.inputs[number].get()], *share);
    }
  }

  Engine& engine_;
  std::vector<NodePtr> inputs_;
  std::ptrdiff_t start_ = 0;
  std::unordered_map<const Node*, Gradient> gradients_;
};

void check_inputs(const Tensors& inputs) {
  if (inputs.empty()) reject("a gradient needs a tensor to differentiate by");
  for (const Tensor& input : inputs) {
    if (!is_float(input.type().scalar)) {
      reject(fmt::format("only floats have a gradient, not {}", describe(input)), ErrorKind::type);
    }
    check_same_device(input.device(), inputs.front().device());
  }
}

void check_value(const Tensor& value, const Tensors& inputs) {
  if (value.size() != 1 || !is_float(value.type().scalar) || value.type().is_complex) {
    reject(fmt::format("a function to differentiate must give one real float, not {}", describe(value)));
  }
  if (!is_tracked(value) && std::ranges::any_of(inputs, &Tensor::size)) {
    value.device().options().on_warning(
        "every gradient is zero: the function does not use the tensors that it is passed, or only through integers, "
        "comparisons, empty tensors, the host or `stop_gradient`",
        {});
  }
}

}  // namespace

bool is_tracked(const Tensor& x) {
  const Variable& variable = Graph::variable(x);
  const Lock lock(variable.engine.mutex);
  return variable.node()->keeps_graph;
}

Tensor snapshot(const Tensor& x) { return Graph::tensor(Graph::node(x), x.shape()); }

Tensor stop_gradient(const Tensor& x) {
  const Lock lock(Graph::variable(x).engine.mutex);
  // A copy of shared memory is made at once, since another library may be about to write it.
  Tensor value = copy(x);
  const Node& node = *Graph::variable(value).node();
  if (!node.keeps_graph && !node.lost) return value;
  NodePtr alias = alias_of(value);
  alias->lost = nullptr;
  return Graph::tensor(std::move(alias), x.shape());
}

Tensors with_rule(const Tensors& values, const Tensors& inputs, Rule::Pullback pullback) {
  Engine& engine = Graph::variable(values.front()).engine;
  const Lock lock(engine.mutex);
  const auto rule = std::make_shared<Rule>(Rule{.pullback = std::move(pullback)});
  for (const Tensor& input : inputs) {
    check_same_device(input.device(), values.front().device());
    rule->inputs.push_back(Graph::node(input));
  }
  Tensors results;
  for (const Tensor& value : values) {
    rule->outputs.push_back(Graph::tensor(tracked_alias_of(value, rule), value.shape()));
    results.push_back(snapshot(rule->outputs.back()));
  }
  return results;
}

Tensor custom_gradient(const Tensor& value, std::vector<Dependence> dependences) {
  std::erase_if(dependences, [](const Dependence& dependence) { return !is_tracked(dependence.input); });
  if (dependences.empty()) return is_tracked(value) ? stop_gradient(value) : value;
  Tensors inputs;
  for (const Dependence& dependence : dependences) inputs.push_back(dependence.input);
  auto pullback = [dependences = std::move(dependences)](const std::vector<Gradient>& seeds, const Tensors& outputs) {
    std::vector<Gradient> shares;
    for (const auto& [input, gradient] : dependences) {
      const Tensor share = gradient(snapshot(seeds[0].value()), snapshot(outputs[0]));
      if (share.shape() != input.shape()) {
        reject(fmt::format("a custom gradient has shape {}, but its input has shape {}", to_string(share.shape()),
                           to_string(input.shape())));
      }
      const bool loses_part = share.type().is_complex && !input.type().is_complex;
      shares.emplace_back(snapshot(astype(loses_part ? real(share) : share, input.type())));
    }
    return shares;
  };
  return with_rule({value}, inputs, std::move(pullback)).front();
}

Differentiated value_and_grad(const Objective& objective, const Tensors& inputs) {
  check_inputs(inputs);
  // In a loop they are the last turn's updates. Left pending, they would give each turn another graph.
  if (std::ranges::none_of(inputs, is_tracked)) realise(inputs);
  Differentiation differentiation(inputs);
  Tensors stand_ins;
  for (const Tensor& input : inputs) stand_ins.push_back(differentiation.stand_in(stand_ins.size(), input.shape()));
  Differentiated result{snapshot(objective(stand_ins)), {}};
  check_value(result.value, inputs);
  differentiation.walk_back(result.value);
  for (const Tensor& input : inputs) {
    result.gradients.push_back(differentiation.gradient(result.gradients.size(), input));
  }
  return result;
}

}  // namespace raddle::tensor
