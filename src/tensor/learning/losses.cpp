#include <fmt/core.h>

#include "tensor/learning/precision.h"

namespace raddle::tensor {
namespace {

[[noreturn]] void reject_target(const Tensor& prediction, const Tensor& target) {
  reject(fmt::format("a target of shape {} does not match a prediction of shape {}", to_string(target.shape()),
                     to_string(prediction.shape())));
}

Tensor reduced(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::mean ? mean(losses) : sum(losses);
}

/// Broadcasting a column against a row would give a plausible number, and a model that learns nothing.
template <class Function>
Tensor compare(const Tensor& prediction, const Tensor& target, Reduction reduction, std::string_view name,
               const Function& losses) {
  if (prediction.shape() != target.shape()) reject_target(prediction, target);
  return widely(prediction, name,
                [&](const Tensor& x) { return reduced(losses(x, snapshot(astype(target, x.type()))), reduction); });
}

Tensor entropy_of_labels(const Tensor& logits, const Located& labels) {
  const Over along{Axes{-1}, true};
  const std::int64_t classes = logits.shape().back();
  const Tensor label = snapshot(expand_dims(labels.tensor, {-1}));
  const Tensor top = max(logits, along);
  const Tensor spread = log(sum(exp(logits - top), along));
  const auto gradient = [=](const Tensor& seed, const Tensor& /*losses*/) {
    const Tensor places = iota(logits.device(), {classes}, Scalar::i64);
    // The loss itself may never be computed.
    const Tensor is_label = places == checked_indices({label, labels.where}, classes, Scalar::i64);
    return (softmax(logits) - astype(is_label, logits.type())) * seed;
  };
  const Tensor losses =
      custom_gradient(top - take_along_axis(logits, {label, labels.where}) + spread, {{logits, gradient}});
  return reshape(losses, labels.tensor.shape());
}

}  // namespace

Tensor mse_loss(const Tensor& prediction, const Tensor& target, Reduction reduction) {
  return compare(prediction, target, reduction, "mse_loss",
                 [](const Tensor& x, const Tensor& t) { return square(x - t); });
}

Tensor l1_loss(const Tensor& prediction, const Tensor& target, Reduction reduction) {
  return compare(prediction, target, reduction, "l1_loss", [](const Tensor& x, const Tensor& t) { return abs(x - t); });
}

Tensor huber_loss(const Tensor& prediction, const Tensor& target, double delta, Reduction reduction) {
  if (!(delta > 0)) reject(fmt::format("`huber_loss` needs a positive delta, not {}", delta));
  return compare(prediction, target, reduction, "huber_loss", [&](const Tensor& x, const Tensor& t) {
    const Tensor error = x - t;
    return where(abs(error) < delta, square(error) * 0.5, (abs(error) - (delta / 2)) * delta);
  });
}

Tensor cross_entropy(const Tensor& logits, const Located& target, Reduction reduction) {
  checked_axis(-1, logits);
  if (is_float(target.tensor.type().scalar)) {
    return compare(logits, target.tensor, reduction, "cross_entropy", [](const Tensor& x, const Tensor& t) {
      // A class that is masked out by an infinite logit adds nothing.
      const Tensor surprise = -log_softmax(x);
      return sum(where((t == 0) & isinf(surprise), 0, t * surprise), {Axes{-1}});
    });
  }
  if (target.tensor.shape() != Sizes(logits.shape().begin(), logits.shape().end() - 1)) {
    reject_target(logits, target.tensor);
  }
  return widely(logits, "cross_entropy",
                [&](const Tensor& x) { return reduced(entropy_of_labels(x, target), reduction); });
}

Tensor binary_cross_entropy(const Tensor& probability, const Tensor& target, Reduction reduction) {
  constexpr double least_logarithm = -100;
  return compare(probability, target, reduction, "binary_cross_entropy", [&](const Tensor& p, const Tensor& t) {
    return ((t - 1) * maximum(log1p(-p), least_logarithm)) - (t * maximum(log(p), least_logarithm));
  });
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, Reduction reduction) {
  return compare(logits, target, reduction, "binary_cross_entropy_with_logits", [](const Tensor& x, const Tensor& t) {
    const auto by_logits = [=](const Tensor& seed, const Tensor& /*losses*/) { return seed * (sigmoid(x) - t); };
    const auto by_target = [=](const Tensor& seed, const Tensor& /*losses*/) { return -seed * x; };
    return custom_gradient(maximum(x, 0) - (x * t) + log1p(exp(-abs(x))), {{x, by_logits}, {t, by_target}});
  });
}

}  // namespace raddle::tensor
