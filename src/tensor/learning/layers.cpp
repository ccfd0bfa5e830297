#include <fmt/core.h>

#include <algorithm>

#include "tensor/learning/bias.h"
#include "tensor/learning/precision.h"
#include "tensor/learning/windows.h"

namespace raddle::tensor {
namespace {

/// The last axes of `x`, which the parameters must match.
Over normalised_axes(const Tensor& x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias) {
  checked_axis(-1, x);
  const int count = std::max({1, weight ? weight->rank() : 0, bias ? bias->rank() : 0});
  const Sizes last(x.shape().end() - std::min(count, x.rank()), x.shape().end());
  for (const auto* parameter : {&weight, &bias}) {
    if (*parameter && (*parameter)->shape() != last) {
      reject(fmt::format("a norm's parameter of shape {} does not match the last axes of shape {}",
                         to_string((*parameter)->shape()), to_string(x.shape())));
    }
  }
  return {last_axes(count), true};
}

Tensor norm(const Tensor& x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias, double epsilon,
            bool centres) {
  const Over over = normalised_axes(x, weight, bias);
  return widely(x, centres ? "layer_norm" : "rms_norm", [&](const Tensor& z) {
    const Tensor centred = centres ? z - mean(z, over) : z;
    const Tensor scale = rsqrt(mean(square(centred), over) + epsilon);
    const auto gradient = [=](const Tensor& seed, const Tensor& y) {
      return ((centres ? seed - mean(seed, over) : seed) - (y * mean(seed * y, over))) * scale;
    };
    const Tensor normal = custom_gradient(centred * scale, {{z, gradient}});
    const Tensor scaled = weight ? normal * *weight : normal;
    return bias ? scaled + *bias : scaled;
  });
}

}  // namespace

Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                  double epsilon) {
  return norm(x, weight, bias, epsilon, true);
}

Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight, double epsilon) {
  return norm(x, weight, std::nullopt, epsilon, false);
}

Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  if (weight.rank() != 2 || x.rank() == 0 || x.shape().back() != weight.shape()[1]) {
    reject(fmt::format("a weight of shape {} is not (outputs, inputs) for shape {}", to_string(weight.shape()),
                       to_string(x.shape())));
  }
  check_bias(bias, weight);
  const Tensor product = matmul(x, matrix_transpose(weight));
  return bias ? product + *bias : product;
}

Tensor embedding(const Located& indices, const Tensor& table) {
  if (table.rank() != 2) reject(fmt::format("a table has two axes, not shape {}", to_string(table.shape())));
  return take(table, indices, 0);
}

Tensor dropout(const Tensor& x, double probability) {
  const bool is_probability = probability >= 0 && probability <= 1;
  if (!is_probability) reject(fmt::format("{} is not a probability", probability));
  return widely(x, "dropout", [&](const Tensor& z) {
    if (probability == 0) return z;
    return where(rand(z.device(), z.shape()) < probability, 0, z * (probability < 1 ? 1 / (1 - probability) : 0));
  });
}

}  // namespace raddle::tensor
