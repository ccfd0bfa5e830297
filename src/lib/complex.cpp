#include "raddle/lib/complex.h"

#include "lib/arithmetic.h"
#include "raddle/lib/geometry.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle::lib {
namespace {

struct Parts {
  Expr real;
  Expr imaginary;
};

Parts parts_of(const Expr& z) {
  require(z.shape() == Shape::vector(2), "a complex function", "a vector of 2", z);
  return {lang::component(as_real(z), 0), lang::component(as_real(z), 1)};
}

Expr argument(const Expr& z) {
  const auto [x, y] = parts_of(z);
  return operate(Opcode::atan2, y, x);
}

}  // namespace

Expr cmul(const Expr& a, const Expr& b) {
  const auto [x, y] = parts_of(a);
  const auto [u, v] = parts_of(b);
  return make_vector({(x * u) - (y * v), (x * v) + (y * u)});
}

Expr cdiv(const Expr& a, const Expr& b) { return cmul(a, cconj(b)) / norm_sqr(as_real(b)); }

Expr cconj(const Expr& z) {
  const auto [x, y] = parts_of(z);
  return make_vector({x, -y});
}

Expr cinv(const Expr& z) { return cconj(z) / norm_sqr(as_real(z)); }

Expr csqrt(const Expr& z) {
  const auto [x, y] = parts_of(z);
  // The larger part has no cancellation, and gives the smaller.
  const Expr larger = sqrt((norm(as_real(z)) + where(x < 0.0, -x, x)) * 0.5);
  const Expr smaller = where(equal(larger, 0.0), 0.0, y * 0.5 / larger);
  const Expr left = make_vector({abs(smaller), where(y < 0.0, -larger, larger)});
  return where(x < 0.0, left, make_vector({larger, smaller}));
}

Expr cexp(const Expr& z) {
  const auto [x, y] = parts_of(z);
  return exp(x) * vdir(y);
}

Expr clog(const Expr& z) { return make_vector({log(norm_sqr(as_real(z))) * 0.5, argument(z)}); }

Expr cpow(const Expr& z, const Expr& exponent) {
  require(exponent.shape().rank == 0, "cpow", "a scalar exponent", exponent);
  const Expr angle = argument(z) * exponent;
  const Expr square = norm_sqr(as_real(z));
  const Expr size = operate(Opcode::pow, square, lang::cast(exponent, angle.scalar()) * 0.5);
  return where(equal(square, 0.0), 0.0, size * vdir(angle));
}

}  // namespace raddle::lib
