// What neural networks are made of. The manual is `docs/learning.md`.
#pragma once

#include "raddle/tensor/functions.h"

namespace raddle::tensor {

// Activations.

Tensor relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
Tensor elu(const Tensor& x, double alpha = 1);
Tensor gelu(const Tensor& x);
/// GELU's approximation by `tanh`.
Tensor gelu_tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor softplus(const Tensor& x);

Tensor softmax(const Tensor& x, int axis = -1);
Tensor log_softmax(const Tensor& x, int axis = -1);
Tensor logsumexp(const Tensor& x, const Over& over = {});

/// Over the last axis, or as many last axes as the weight or the bias has.
Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight = {}, const std::optional<Tensor>& bias = {},
                  double epsilon = 1e-5);
Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight = {}, double epsilon = 1e-5);

/// `x` times the transpose of `weight`, which has a row for each output.
Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {});
/// The table's row for each index.
Tensor embedding(const Located& indices, const Tensor& table);
/// Zeroes each element with that probability, and scales the others to keep the mean.
Tensor dropout(const Tensor& x, double probability = 0.5);

// Windows. `x` has an axis for the batch, one for channels, and then any number for space.

/// Each has a number for every axis of space, or one for all, or none for its default.
struct Sliding {
  Sizes stride;    ///< 1 for a convolution, and the window for pooling.
  Sizes padding;   ///< At both ends; 0.
  Sizes dilation;  ///< 1.
};

/// The weight's axes are output channels, input channels of a group, and the window, which is not flipped.
Tensor conv(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {}, const Sliding& sliding = {},
            std::int64_t groups = 1);
Tensor max_pool(const Tensor& x, const Sizes& window, const Sliding& sliding = {});
/// Padding counts as zeros.
Tensor avg_pool(const Tensor& x, const Sizes& window, const Sliding& sliding = {});

// Losses. A target has the shape of the prediction, and is not broadcast.

enum class Reduction : std::uint8_t { mean, sum, none };

Tensor mse_loss(const Tensor& prediction, const Tensor& target, Reduction reduction = Reduction::mean);
Tensor l1_loss(const Tensor& prediction, const Tensor& target, Reduction reduction = Reduction::mean);
Tensor huber_loss(const Tensor& prediction, const Tensor& target, double delta = 1,
                  Reduction reduction = Reduction::mean);
/// Classes lie along the last axis. The target is a probability for each, or else an integer in place of that axis.
Tensor cross_entropy(const Tensor& logits, const Located& target, Reduction reduction = Reduction::mean);
/// A logarithm counts as at least -100.
Tensor binary_cross_entropy(const Tensor& probability, const Tensor& target, Reduction reduction = Reduction::mean);
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        Reduction reduction = Reduction::mean);

}  // namespace raddle::tensor
