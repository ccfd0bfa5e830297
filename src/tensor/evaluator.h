#pragma once

#include <optional>
#include <vector>

#include "raddle/lang/place.h"
#include "tensor/formula.h"

namespace raddle::tensor {

/// The parameters of a formula's kernel, while it is traced.
struct Parameters {
  std::vector<lang::ArrayRef> inputs;
  std::vector<lang::ArrayRef> outputs;
  std::vector<lang::Expr> arguments;
};

/// Traces a formula's steps at one point of its loops, each step once. Take a copy for each inner loop or branch, since
/// what is traced there is not visible outside.
class Evaluator {
 public:
  Evaluator(const Formula& formula, const Parameters& parameters);

  [[nodiscard]] const Formula& formula() const { return *formula_; }
  /// In the type of indices.
  [[nodiscard]] lang::Expr number(std::int64_t value) const;

  void bind(int axis, const lang::Expr& value);
  /// To the digits of a number that counts through the axes, last fastest.
  void bind(const std::vector<int>& axes, lang::Expr count);
  /// A copy at one item of a run of neighbours. Runs count through the axes, and their length divides the last.
  [[nodiscard]] Evaluator in_run(std::vector<int> axes, const lang::Expr& run, int length, int item) const;
  /// Gives a step its value. The caller must do so for reductions and products.
  void provide(int step, lang::Expr value) { steps_[step] = std::move(value); }

  lang::Expr index(const Index& index);
  lang::Expr value(int step);
  void store_outputs();

 private:
  lang::Expr atom(int number);
  lang::Expr compute(const Step& step);
  void scatter(const Formula::Scatter& scatter);

  const Formula* formula_;
  const Parameters* parameters_;
  std::vector<std::optional<lang::Expr>> atoms_;
  std::vector<std::optional<lang::Expr>> steps_;
  /// The numbers whose digits are bound to several axes.
  std::vector<std::pair<std::vector<int>, lang::Expr>> counts_;
};

/// A primitive, on operands that are already promoted.
lang::Expr apply_to_elements(Op op, std::span<const lang::Expr> operands, Type result);

}  // namespace raddle::tensor
