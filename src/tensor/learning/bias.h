#pragma once

#include <fmt/core.h>

#include <optional>

#include "tensor/graph.h"

namespace raddle::tensor {

/// A bias has an element for each output, and those lie along the weight's first axis.
inline void check_bias(const std::optional<Tensor>& bias, const Tensor& weight) {
  if (!bias || bias->shape() == Sizes{weight.shape()[0]}) return;
  reject(fmt::format("a bias of shape {} does not match a weight of shape {}", to_string(bias->shape()),
                     to_string(weight.shape())));
}

}  // namespace raddle::tensor
