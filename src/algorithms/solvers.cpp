#include "raddle/algorithms/solvers.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "algorithms/library_kernel.h"
#include "raddle/driver/no_derivative.h"

namespace raddle {
namespace {

using namespace algorithms;

/// In f64 if the device has it, where the squares of f32 neither overflow nor vanish.
double dot(const View& a, const View& b) {
  const Scalar real = device_of(a).capabilities().has(Feature::float64) ? Scalar::f64 : Scalar::f32;
  const auto body = [&](const Parameters& parameters) {
    const lang::Place sum = lang::declare(lang::real(real, 0));
    parameters.arrays[0].for_each([&](const std::vector<lang::Expr>& indices) {
      const auto load = [&](int k) { return lang::cast(parameters.arrays[k].at(indices).load(), real); };
      sum.atomic(Opcode::add, lang::reduce(Opcode::add, lang::apply(Opcode::mul, {load(0), load(1)})));
    });
    parameters.add_result({real}).store(sum.load());
  };
  return bits_to_double(real, launch_for_bits("dot", {a, b}, {}, body).front());
}

struct Term {
  double factor;
  const View& vector;
};

/// Stores the sum of the terms in `target`, which may be among them.
void combine(const View& target, std::initializer_list<Term> terms) {
  std::vector<View> arrays;
  std::vector<Number> factors;
  for (const auto& [factor, vector] : terms) {
    arrays.push_back(vector);
    factors.push_back(target.element_type().scalar == Scalar::f32 ? Number(static_cast<float>(factor)) : factor);
  }
  arrays.push_back(target);
  launch("combine", arrays, factors, [](const Parameters& parameters) {
    const Cells& result = parameters.arrays.back();
    result.for_each([&](const std::vector<lang::Expr>& indices) {
      lang::Expr sum = result.zero();
      for (std::size_t k = 0; k < parameters.numbers.size(); ++k) {
        const lang::Expr& factor = parameters.numbers[k];
        const lang::Expr term = lang::apply(Opcode::mul, {factor, parameters.arrays[k].at(indices).load()});
        sum = lang::apply(Opcode::add, {sum, term});
      }
      result.at(indices).store(sum);
    });
  });
}

std::string describe(const View& view) {
  return fmt::format("{} of shape ({})", to_string(view.element_type()), fmt::join(view.extents(), ", "));
}

void check_like(const View& x, const View& other, std::string_view role) {
  if (other.element_type() != x.element_type() || other.extents() != x.extents()) {
    reject(fmt::format("x holds {}, but {} holds {}", describe(x), role, describe(other)));
  }
  reject_overlap(x, other, fmt::format("x and {}", role));
}

/// One solve: what the methods share.
class Iteration {
 public:
  Iteration(const LinearOperator& apply, const View& b, const View& x, const SolverOptions& options)
      : apply_(apply),
        x_(x),
        options_(options),
        residual_(work_vector()),
        direction_(work_vector()),
        product_(work_vector()),
        tolerance_(options.tolerance + options.relative_tolerance * std::sqrt(dot(b, b))) {
    apply_(x_, product_);
    combine(residual_, {{1, b}, {-1, product_}});
    combine(direction_, {{1, residual_}});
    measure();
    report();
  }

  SolverResult conjugate_gradient() {
    while (goes_on()) {
      apply_(direction_, product_);
      const double before = squared_residual_;
      if (!step(before / dot(direction_, product_), direction_, product_)) break;
      combine(direction_, {{1, residual_}, {squared_residual_ / before, direction_}});
      ++result_.iterations;
      report();
    }
    return result_;
  }

  SolverResult bicgstab() {
    const View shadow = work_vector();
    const View second_product = work_vector();
    double rho = 0;
    while (goes_on()) {
      // The first iteration, or a restart because the residual has become orthogonal to its shadow.
      if (rho == 0) {
        combine(shadow, {{1, residual_}});
        combine(direction_, {{1, residual_}});
        rho = squared_residual_;
      }
      apply_(direction_, product_);
      const double alpha = rho / dot(shadow, product_);
      if (!step(alpha, direction_, product_)) break;
      if (!result_.converged) {
        apply_(residual_, second_product);
        const double omega = dot(second_product, residual_) / dot(second_product, second_product);
        if (!step(omega, residual_, second_product)) break;
        const double before = std::exchange(rho, omega == 0 ? 0 : dot(shadow, residual_));
        const double beta = rho == 0 ? 0 : (rho / before) * (alpha / omega);
        combine(direction_, {{1, residual_}, {beta, direction_}, {-beta * omega, product_}});
      }
      ++result_.iterations;
      report();
    }
    return result_;
  }

 private:
  [[nodiscard]] View work_vector() const {
    View vector = options_.allocate ? options_.allocate()
                                    : View::allocate(device_of(x_), x_.element_type(), x_.extents(), x_.origins());
    check_like(x_, vector, "a work vector");
    return vector;
  }

  /// Moves x along a vector whose product with A is `image`. False, with nothing changed, if the method has broken
  /// down.
  bool step(double length, const View& along, const View& image) {
    if (!std::isfinite(length)) return false;
    combine(x_, {{1, x_}, {length, along}});
    combine(residual_, {{1, residual_}, {-length, image}});
    measure();
    return true;
  }

  void measure() {
    squared_residual_ = dot(residual_, residual_);
    result_.residual = std::sqrt(squared_residual_);
    // If the norm of b overflows, a relative tolerance is infinite, and says nothing.
    result_.converged = result_.residual <= (std::isfinite(tolerance_) ? tolerance_ : options_.tolerance);
  }

  void report() const {
    if (options_.on_iteration) options_.on_iteration(result_.iterations, result_.residual);
  }

  [[nodiscard]] bool goes_on() const { return !result_.converged && result_.iterations < options_.max_iterations; }

  const LinearOperator& apply_;
  const View& x_;
  const SolverOptions& options_;
  const View residual_;
  const View direction_;
  const View product_;
  const double tolerance_;
  double squared_residual_ = 0;
  SolverResult result_;
};

}  // namespace

SolverResult solve(Solver solver, const LinearOperator& apply, const View& b, const View& x,
                   const SolverOptions& options) {
  const auto [scalar, shape] = x.element_type();
  if ((scalar != Scalar::f32 && scalar != Scalar::f64) || shape.is_complex) {
    throw Error(ErrorKind::type, fmt::format("a solver needs f32 or f64, not {}", to_string(x.element_type())));
  }
  check_like(x, b, "b");
  for (const View& view : {b, x}) {
    refuse_derivative(view, "a solve", "under a tape, give it its own gradient, or use no_grad");
  }
  Iteration iteration(apply, b, x, options);
  return solver == Solver::conjugate_gradient ? iteration.conjugate_gradient() : iteration.bicgstab();
}

}  // namespace raddle
