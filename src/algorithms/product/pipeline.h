// On a GPU, a block streams both operands through a ring of stages in shared memory. Each lies there as it does in
// device memory, so that its copies can be asynchronous.
#pragma once

#include "algorithms/product/product.h"

namespace raddle::algorithms {

/// The block's share of one operand.
class Stages {
 public:
  Stages(const Product& product, const Tiling& tiling, bool is_left, lang::Expr batch, const lang::Expr& block);

  [[nodiscard]] bool runs_along_depth() const { return factor_.runs_along_depth; }
  /// The block's first outer index.
  [[nodiscard]] const lang::Expr& first() const { return first_; }
  /// By outer index and then depth if the operand runs along its depth, and otherwise the other way round.
  [[nodiscard]] lang::ArrayRef cells(const lang::Expr& stage) const { return ring_.select(stage); }
  /// Starts to copy one of some equal parts of a step.
  void fetch(const lang::Expr& step, const lang::Expr& stage, int part, int parts) const;

 private:
  void copy_run(const lang::Expr& step, const lang::Expr& stage, const lang::Expr& line, const lang::Expr& position,
                bool is_padded) const;

  const Factor& factor_;
  std::int64_t extent_;
  std::int64_t depth_;
  int tile_;
  int step_depth_;
  lang::Expr batch_;
  lang::Expr first_;
  lang::ArrayRef ring_;
  int run_;  ///< The cells that a thread copies at once.
};

/// Begins a launch with a block for each tile of the result. The caller ends it.
class Pipeline {
 public:
  /// `fetch(part, parts)` starts that part of the copies for a later step. Every part must be started.
  using Fetch = std::function<void(int part, int parts)>;

  Pipeline(const Product& product, const Tiling& tiling, int threads);

  /// Calls `multiply` in a loop over the steps, once that stage has arrived.
  void run(const std::function<void(const lang::Expr& stage, const Fetch& fetch)>& multiply) const;

 private:
  int stages_;
  std::int64_t steps_;
  lang::Expr block_;

 public:
  const lang::Expr batch;
  const Stages left;
  const Stages right;
};

/// Of the widest access.
inline constexpr int run_bytes = 16;

/// What an operand is converted to in shared memory.
inline Scalar staged_type(const ProductSize& size, const Tiling& tiling) {
  return tiling.unit == Tiling::Unit::matrix_unit ? size.input : size.sum();
}

}  // namespace raddle::algorithms
