// While an objective runs, each node that depends on its inputs keeps its graph and joins the engine's trail. The
// gradient is a walk back along the trail, which builds an ordinary lazy graph. That joins the trail too, so a gradient
// can be differentiated. When the outermost differentiation ends, every node on the trail becomes an ordinary one.
#pragma once

#include "raddle/tensor/gradients.h"
#include "tensor/graph.h"

namespace raddle::tensor {

/// Nothing stands for zero.
using Gradient = std::optional<Tensor>;

/// Takes the place of the graph between some inputs and outputs.
struct Rule {
  /// From the gradient of each output to that of each input. Those may have any shape of the right size.
  using Pullback = std::function<std::vector<Gradient>(const std::vector<Gradient>& seeds, const Tensors& outputs)>;

  std::vector<NodePtr> inputs;
  Tensors outputs;
  Pullback pullback;
};

/// Its present value, whatever is later assigned to it. Unlike `copy`, it is always lazy.
Tensor snapshot(const Tensor& x);
/// The values, whose gradients go to the inputs by the pullback.
Tensors with_rule(const Tensors& values, const Tensors& inputs, Rule::Pullback pullback);

/// Adds what the node's own gradient, the `seed`, gives to that of one operand. Each has one axis.
void pull_back(const NodePtr& node, int operand, const Tensor& seed, Gradient& total);
/// That share for a `map`, whose `operands` and `result` have one axis too.
Gradient pull_back_map(Op op, const Tensors& operands, const Tensor& result, int operand, const Tensor& seed);
/// Gives the running sums or products of the middle one of three axes their gradient.
Tensor with_scan_gradient(const Tensor& result, const Tensor& x, bool multiplies);

inline void accumulate(Gradient& total, const Tensor& term) { total = total ? *total + flat(term) : flat(term); }
/// The gradient of a complex number is that by its real part plus i times that by its imaginary part. So the chain rule
/// multiplies by the conjugate of a derivative.
inline Tensor conjugated(const Tensor& x) { return x.type().is_complex ? conj(x) : x; }

}  // namespace raddle::tensor
