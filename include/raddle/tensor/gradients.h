// Reverse-mode gradients of functions of tensors. The manual is `docs/learning.md`.
#pragma once

#include <functional>

#include "raddle/tensor/tensor.h"

namespace raddle::tensor {

using Tensors = std::vector<Tensor>;
/// Gives one real float.
using Objective = std::function<Tensor(const Tensors& inputs)>;

struct Differentiated {
  Tensor value;
  Tensors gradients;  ///< One for each input, with its shape and type.
};

/// Realises the inputs, and calls the objective once with stand-ins for them. The results are as lazy as any tensor,
/// and hold no record of how they were made unless this call is itself being differentiated.
Differentiated value_and_grad(const Objective& objective, const Tensors& inputs);
inline Tensors grad(const Objective& objective, const Tensors& inputs) {
  return value_and_grad(objective, inputs).gradients;
}

/// Whether it depends on the input of a differentiation that is under way.
bool is_tracked(const Tensor& x);
/// The same value, as a constant.
Tensor stop_gradient(const Tensor& x);

struct Dependence {
  Tensor input;
  /// The input's gradient, from the result and its own gradient, the `seed`.
  std::function<Tensor(const Tensor& seed, const Tensor& result)> gradient;
};
/// The same value, which depends only on these inputs and in these ways, however it was computed.
Tensor custom_gradient(const Tensor& value, std::vector<Dependence> dependences);

struct KernelArgument {
  KernelArgument(Tensor tensor, int element_rank = 0) : tensor(std::move(tensor)), element_rank(element_rank) {}

  Tensor tensor;
  int element_rank;  ///< How many of its last axes make a vector or a matrix.
};
/// Calls `steps` now, with an array that holds a copy of each input and then of each output, and gives what it leaves
/// in the latter. Gradients pass through the kernels that it launches, as they do on a `Tape`.
Tensors apply_kernels(const std::function<void(const std::vector<View>& arrays)>& steps,
                      const std::vector<KernelArgument>& inputs, const std::vector<KernelArgument>& outputs);

}  // namespace raddle::tensor
