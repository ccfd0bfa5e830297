// Solving A x = b by iteration, given only a way to multiply by A. The vectors never leave the device.
#pragma once

#include <cstdint>
#include <functional>

#include "raddle/embed/field.h"

namespace raddle {

enum class Solver : std::uint8_t {
  conjugate_gradient,  ///< For a symmetric, positive definite A.
  bicgstab,            ///< For any A, at two products an iteration.
};

struct SolverOptions {
  /// The solver stops once the Euclidean norm of b - A x is at most this, plus `relative_tolerance` times that of b.
  double tolerance = 1e-6;
  double relative_tolerance = 0;
  int max_iterations = 5000;
  /// Hears the residual's norm at the start, as iteration 0, and after each iteration.
  std::function<void(int iteration, double residual)> on_iteration;
  /// Gives a work vector with the element and shape of x. By default each is newly allocated.
  std::function<View()> allocate;
};

struct SolverResult {
  bool converged = false;
  int iterations = 0;
  /// As the recurrence has it, which at the limit of the type's precision is below the true norm.
  double residual = 0;
};

/// Stores A x in `product`.
using LinearOperator = std::function<void(const View& x, const View& product)>;

/// Improves `x` from the guess that it holds. It and `b` have the same shape, of any rank, and hold f32 or f64 as
/// scalars, vectors or matrices.
SolverResult solve(Solver solver, const LinearOperator& apply, const View& b, const View& x,
                   const SolverOptions& options = {});

/// `apply` takes two fields: it may be a kernel, a `SparseMatrix` or any function.
template <class T, int rank, std::invocable<Field<T, rank>, Field<T, rank>> Apply>
SolverResult solve(Solver solver, const Apply& apply, const Field<T, rank>& b, const Field<T, rank>& x,
                   const SolverOptions& options = {}) {
  const auto untyped = [&](const View& in, const View& out) { apply(Field<T, rank>(in), Field<T, rank>(out)); };
  return solve(solver, untyped, b.view(), x.view(), options);
}

}  // namespace raddle
