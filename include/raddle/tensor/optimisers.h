// Gradient descent. The manual is `docs/learning.md`.
#pragma once

#include "raddle/tensor/files.h"
#include "raddle/tensor/gradients.h"

namespace raddle::tensor {

/// Updates some tensors in place. Its numbers reach kernels as arguments, so every step reuses one schedule.
class Optimiser {
 public:
  virtual ~Optimiser() = default;
  Optimiser(const Optimiser&) = delete;
  Optimiser& operator=(const Optimiser&) = delete;

  /// With a gradient for each parameter. It computes the new values, but does not wait for a GPU.
  void step(Tensors gradients) { advance(std::move(gradients), {}); }
  /// A step down the objective of the parameters. Gives its value from before the step.
  Tensor minimise(const Objective& objective);

  [[nodiscard]] double learning_rate() const { return learning_rate_; }
  void set_learning_rate(double rate);
  [[nodiscard]] std::int64_t steps() const { return steps_; }

  /// What it remembers of earlier steps, for `save`.
  [[nodiscard]] NamedTensors state() const;
  /// Other names are ignored, so one file may hold the parameters too.
  void restore(const NamedTensors& state);

 protected:
  /// It keeps that many moments for each parameter, which start at zero.
  Optimiser(Tensors parameters, double learning_rate, int moments);

  /// Gives the parameter's next value, and replaces its moments. None of them has less precision than f32.
  [[nodiscard]] virtual Tensor next(const Tensor& parameter, const Tensor& gradient,
                                    std::span<Tensor> moments) const = 0;

 private:
  /// `others` are computed by the same kernels.
  void advance(Tensors gradients, const Tensors& others);

  Tensors parameters_;
  Tensors moments_;  ///< Those of each parameter in turn.
  double learning_rate_ = 0;
  std::int64_t steps_ = 0;
};

struct SgdOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class Sgd final : public Optimiser {
 public:
  explicit Sgd(Tensors parameters, const SgdOptions& options = {});

 private:
  [[nodiscard]] Tensor next(const Tensor& parameter, const Tensor& gradient, std::span<Tensor> moments) const override;

  SgdOptions options_;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  /// The decay shrinks the parameter itself, as in AdamW, where otherwise it adds to the gradient.
  bool decoupled = false;
};

class Adam final : public Optimiser {
 public:
  explicit Adam(Tensors parameters, const AdamOptions& options = {});

 private:
  [[nodiscard]] Tensor next(const Tensor& parameter, const Tensor& gradient, std::span<Tensor> moments) const override;

  AdamOptions options_;
};

}  // namespace raddle::tensor
