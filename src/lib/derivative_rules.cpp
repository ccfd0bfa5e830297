#include "lib/derivative_rules.h"

#include <array>
#include <cmath>
#include <vector>

#include "lib/scaling.h"
#include "raddle/lang/gradient.h"

namespace raddle::lib {
namespace {

using lang::component;
using lang::matmul;
using lang::transpose;

/// `rule(outputs, input, change)` is linear in the change of the input, and gives that of each output. It is applied
/// twice, so that the outputs which the outer one holds constant have derivatives of their own.
template <std::size_t count, class Rule>
std::array<Expr, count> apply_rule(std::array<Expr, count> outputs, const Expr& input, const Rule& rule) {
  const Expr change = derive_as(like(input, 0), input);
  const std::array<Expr, count> values = outputs;
  for (const bool is_outer : {false, true}) {
    const auto held = [&](const Expr& x) {
      return is_outer ? operate(Opcode::coefficient, x) : lang::stop_gradient(x);
    };
    for (Expr& output : outputs) output = held(output);
    const std::array<Expr, count> changes = rule(outputs, held(input), change);
    for (std::size_t k = 0; k < count; ++k) outputs[k] = derive_as(values[k], changes[k]);
  }
  return outputs;
}

/// Whether dividing by the gap between two values would do more harm, by magnifying rounding, than ignoring it.
Expr is_closed(const Expr& gap) { return abs(gap) < std::ldexp(1.0, -2 * format_of(gap).mantissa_bits / 3); }
Expr over_gap(const Expr& x, const Expr& gap) { return x * where(is_closed(gap), 0.0, 1.0 / gap); }

/// A square matrix that is built an entry at a time.
class Entries {
 public:
  explicit Entries(const Expr& model) : shape_(model.shape()), entries_(shape_.size(), like(model, 0)) {}

  void set(int row, int column, const Expr& value) { entries_[(row * shape_.columns) + column] = value; }
  void set_skew(int i, int j, const Expr& value) {
    set(i, j, value);
    set(j, i, -value);
  }
  [[nodiscard]] Expr matrix() const { return lang::compose(shape_, entries_); }

 private:
  Shape shape_;
  std::vector<Expr> entries_;
};

std::array<Expr, 3> svd_rule(const std::array<Expr, 3>& factors, const Expr& /*matrix*/, const Expr& change) {
  const auto& [u, sigma, v] = factors;
  const Expr p = matmul(matmul(transpose(u), change), v);
  Entries u_turn(p);
  Entries v_turn(p);
  Entries growth(p);
  for (int i = 0; i < p.shape().rows; ++i) {
    growth.set(i, i, entry(p, i, i));
    for (int j = i + 1; j < p.shape().rows; ++j) {
      const Expr gap = entry(sigma, j, j) - entry(sigma, i, i);
      const Expr shear = (entry(p, i, j) + entry(p, j, i)) * 0.5;
      const Expr spin = (entry(p, i, j) - entry(p, j, i)) * 0.5;
      const Expr together = over_gap(shear, gap);
      const Expr apart = over_gap(spin, entry(sigma, j, j) + entry(sigma, i, i));
      u_turn.set_skew(i, j, together + apart);
      v_turn.set_skew(i, j, together - apart);
      const Expr left_over = where(is_closed(gap), shear, 0.0);
      growth.set(i, j, left_over);
      growth.set(j, i, left_over);
    }
  }
  return {matmul(u, u_turn.matrix()), growth.matrix(), matmul(v, v_turn.matrix())};
}

std::array<Expr, 2> eigen_rule(const std::array<Expr, 2>& system, const Expr& /*matrix*/, const Expr& change) {
  const auto& [values, vectors] = system;
  const Expr p = matmul(matmul(transpose(vectors), change), vectors);
  std::vector<Expr> growth;
  Entries turn(p);
  for (int i = 0; i < p.shape().rows; ++i) {
    growth.push_back(entry(p, i, i));
    for (int j = i + 1; j < p.shape().rows; ++j) {
      const Expr higher = component(values, j);
      turn.set_skew(i, j, over_gap(entry(p, i, j), higher - component(values, i)));
    }
  }
  return {lang::compose(values.shape(), growth), matmul(vectors, turn.matrix())};
}

/// The turn is the skew matrix w with `w s + s w = p - transpose(p)`, where s is the stretch.
std::array<Expr, 1> polar_rule(const std::array<Expr, 1>& factor, const Expr& matrix, const Expr& change) {
  const Expr& rotation = factor[0];
  const Expr stretch = matmul(transpose(rotation), matrix);
  const Expr p = matmul(transpose(rotation), change);
  const auto spin = [&](int i, int j) {
    const Expr forward = entry(p, i, j);
    return forward - entry(p, j, i);
  };
  Entries turn(p);
  if (p.shape().rows == 2) {
    const Expr sum = trace(stretch);
    turn.set_skew(0, 1, over_gap(spin(0, 1), sum));
  } else {
    const Expr sums = (identity(3, p.scalar()) * trace(stretch)) - stretch;
    const Expr is_singular = is_closed(determinant(sums));
    const Expr compliance = where(is_singular, 0.0, inverse(sums));
    const Expr axis = matmul(compliance, make_vector({spin(1, 2), spin(2, 0), spin(0, 1)}));
    for (int k = 0; k < 3; ++k) turn.set_skew((k + 1) % 3, (k + 2) % 3, component(axis, k));
  }
  return {matmul(rotation, turn.matrix())};
}

}  // namespace

Svd with_derivatives(const Svd& factors, const Expr& matrix) {
  const auto [u, sigma, v] = apply_rule(std::array{factors.u, factors.sigma, factors.v}, matrix, svd_rule);
  return {u, sigma, v};
}

Eigensystem with_derivatives(const Eigensystem& system, const Expr& symmetric) {
  const auto [values, vectors] = apply_rule(std::array{system.values, system.vectors}, symmetric, eigen_rule);
  return {values, vectors};
}

Expr rotation_with_derivatives(const Expr& rotation, const Expr& matrix) {
  return apply_rule(std::array{rotation}, matrix, polar_rule)[0];
}

}  // namespace raddle::lib
