#include "raddle/lib/geometry.h"

#include "lib/arithmetic.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle::lib {
namespace {

Expr real_scalar(const Expr& a, std::string_view function) {
  require(a.shape().rank == 0, function, "a scalar", a);
  return as_real(a);
}

Expr homogeneous(const Expr& linear, const Expr& shift) {
  std::vector<Expr> entries;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) entries.push_back(entry(linear, row, column));
    entries.push_back(lang::component(shift, row));
  }
  for (const int last : {0, 0, 0, 1}) entries.push_back(like(linear, last));
  return lang::compose(Shape::matrix(4, 4), entries);
}

Expr homogeneous(const Expr& linear) { return homogeneous(linear, lang::broadcast(like(linear, 0), Shape::vector(3))); }

/// The change of coordinates to a frame turned about one of the axes.
Expr turned_frame(int axis, const Expr& angle) {
  std::vector<Expr> entries(9, like(angle, 0));
  const int from = (axis + 1) % 3;
  const int to = (axis + 2) % 3;
  entries[(3 * axis) + axis] = like(angle, 1);
  entries[(3 * from) + from] = entries[(3 * to) + to] = cos(angle);
  entries[(3 * from) + to] = sin(angle);
  entries[(3 * to) + from] = -sin(angle);
  return lang::compose(Shape::matrix(3, 3), entries);
}

}  // namespace

Expr distance(const Expr& a, const Expr& b) { return norm(a - b); }

Expr reflect(const Expr& incident, const Expr& normal) {
  return incident - (normal * (as_real(dot(incident, normal)) * 2.0));
}

Expr refract(const Expr& incident, const Expr& normal, const Expr& ratio) {
  const Expr cosine = as_real(dot(incident, normal));
  const Expr sine_square = 1.0 - (cosine * cosine);
  const Expr new_cosine_square = 1.0 - (ratio * ratio * sine_square);
  const Expr new_cosine = sqrt(new_cosine_square);
  const Expr bend = normal * ((ratio * cosine) + new_cosine);
  const Expr refracted = (ratio * incident) - bend;
  return where(new_cosine_square < 0.0, 0.0, refracted);
}

Expr vdir(const Expr& angle) {
  const Expr real = real_scalar(angle, "vdir");
  return make_vector({cos(real), sin(real)});
}

Expr rotation2d(const Expr& angle) {
  const Expr real = real_scalar(angle, "rotation2d");
  return make_square(2, {cos(real), -sin(real), sin(real), cos(real)});
}

Expr translate(const Expr& x, const Expr& y, const Expr& z) {
  const Expr shift = as_real(make_vector({x, y, z}));
  return homogeneous(identity(3, shift.scalar()), shift);
}

Expr scale(const Expr& x, const Expr& y, const Expr& z) {
  const Expr zero = like(as_real(make_vector({x, y, z})), 0);
  return homogeneous(make_square(3, {x, zero, zero, zero, y, zero, zero, zero, z}));
}

Expr rot_by_axis(const Expr& axis, const Expr& angle) {
  require(axis.shape() == Shape::vector(3), "rot_by_axis", "a vector of 3", axis);
  const Expr real = real_scalar(angle, "rot_by_axis");
  const Expr unit = normalized(axis);
  const Expr cosine = cos(real);
  const Expr spin = unit * sin(real);
  const Expr x = lang::component(spin, 0);
  const Expr y = lang::component(spin, 1);
  const Expr z = lang::component(spin, 2);
  const Expr across = make_square(3, {cosine, z, -y, -z, cosine, x, y, -x, cosine});
  return homogeneous(across + outer_product(unit, unit * (1.0 - cosine)));
}

Expr rot_yaw_pitch_roll(const Expr& yaw, const Expr& pitch, const Expr& roll) {
  Expr frame = turned_frame(1, real_scalar(yaw, "a rotation"));
  frame = lang::matmul(turned_frame(0, real_scalar(pitch, "a rotation")), frame);
  return homogeneous(lang::matmul(turned_frame(2, real_scalar(roll, "a rotation")), frame));
}

Expr rotation3d(const Expr& x, const Expr& y, const Expr& z) { return rot_yaw_pitch_roll(z, x, y); }

}  // namespace raddle::lib
