// A gradient that is stated here is cheaper or more accurate than that of the formula. Where it can, it reads only the
// result, so that the input need not be stored.
#include <cmath>
#include <numbers>

#include "tensor/learning/precision.h"

namespace raddle::tensor {
namespace {

Over along(int axis) { return {Axes{axis}, true}; }

}  // namespace

Tensor relu(const Tensor& x) {
  const auto gradient = [](const Tensor& seed, const Tensor& y) { return where(y <= 0, 0, seed); };
  return custom_gradient(maximum(x, 0), {{x, gradient}});
}

Tensor leaky_relu(const Tensor& x, double negative_slope) { return where(x > 0, x, x * negative_slope); }

Tensor elu(const Tensor& x, double alpha) {
  return widely(x, "elu", [&](const Tensor& z) { return where(z > 0, z, expm1(z) * alpha); });
}

Tensor gelu(const Tensor& x) {
  return widely(x, "gelu", [](const Tensor& z) {
    const Tensor below = (erf(z * (std::numbers::sqrt2 / 2)) + 1) * 0.5;
    const auto gradient = [=](const Tensor& seed, const Tensor& /*y*/) {
      return seed * (below + (z * exp(square(z) * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2)));
    };
    return custom_gradient(z * below, {{z, gradient}});
  });
}

Tensor gelu_tanh(const Tensor& x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return widely(x, "gelu", [](const Tensor& z) { return z * sigmoid(z * ((square(z) * (0.044715 * scale)) + scale)); });
}

Tensor sigmoid(const Tensor& x) {
  return widely(x, "sigmoid", [](const Tensor& z) {
    const auto gradient = [](const Tensor& seed, const Tensor& y) { return seed * y * (1 - y); };
    return custom_gradient(1 / (exp(-z) + 1), {{z, gradient}});
  });
}

Tensor silu(const Tensor& x) {
  return widely(x, "silu", [](const Tensor& z) { return z * sigmoid(z); });
}

Tensor softplus(const Tensor& x) {
  return widely(x, "softplus", [](const Tensor& z) {
    const auto gradient = [z](const Tensor& seed, const Tensor& /*y*/) { return seed * sigmoid(z); };
    return custom_gradient(maximum(z, 0) + log1p(exp(-abs(z))), {{z, gradient}});
  });
}

Tensor softmax(const Tensor& x, int axis) {
  axis = checked_axis(axis, x);
  return widely(x, "softmax", [&](const Tensor& z) {
    if (z.size() == 0) return z;
    const Tensor weights = exp(z - max(z, along(axis)));
    const auto gradient = [axis](const Tensor& seed, const Tensor& y) {
      return y * (seed - sum(seed * y, along(axis)));
    };
    return custom_gradient(weights * (1 / sum(weights, along(axis))), {{z, gradient}});
  });
}

Tensor log_softmax(const Tensor& x, int axis) {
  axis = checked_axis(axis, x);
  return widely(x, "log_softmax", [&](const Tensor& z) {
    if (z.size() == 0) return z;
    const Tensor lowered = z - max(z, along(axis));
    const auto gradient = [axis](const Tensor& seed, const Tensor& y) {
      return seed - (exp(y) * sum(seed, along(axis)));
    };
    return custom_gradient(lowered - log(sum(exp(lowered), along(axis))), {{z, gradient}});
  });
}

Tensor logsumexp(const Tensor& x, const Over& over) {
  return widely(x, "logsumexp", [&](const Tensor& z) {
    if (z.size() == 0) return log(sum(z, over));
    const Tensor top = max(stop_gradient(z), {over.axes, true});
    const Tensor shift = where(isinf(top), 0, top);
    const Tensor total = sum(exp(z - shift), over);
    return log(total) + reshape(shift, total.shape());
  });
}

}  // namespace raddle::tensor
