// Each of these is some number of right angles plus a multiple of an odd series in a small argument.
#include "lib/elementary.h"

namespace raddle::lib::elementary {
namespace {

/// `right_angles * pi/2 + leading * (1 + square * P(square))`. The two large terms meet first, and what their
/// sum loses joins the small ones.
Expr offset_series(const Expr& right_angles, const Expr& leading, const Expr& square,
                   const Coefficients::Polynomial& coefficients) {
  const auto& half_pi = format_of(leading).coefficients.half_pi;
  const Expr head = fma(right_angles, half_pi[0], leading);
  const Expr lost = fma(right_angles, half_pi[0], -head) + leading;
  return head + fma(leading * square, polynomial(coefficients, square), fma(right_angles, half_pi[1], lost));
}

/// Beyond 1/2, asin(x) = pi/2 - 2 asin(sqrt((1 - x) / 2)).
struct HalfAngle {
  Expr is_far;
  Expr square;      ///< Of the series' argument.
  Expr twice_root;  ///< Of `square`.
};

HalfAngle half_angle(const Expr& size) {
  const Expr is_far = size > 0.5;
  const Expr near = size * size;
  const Expr square = where(is_far, fma(size, -0.5, 0.5), near);
  return {is_far, square, sqrt(square) * 2.0};
}

}  // namespace

Expr asin(const Expr& x) {
  const Expr size = abs(x);
  const auto [is_far, square, twice_root] = half_angle(size);
  const Expr right_angles = where(is_far, like(x, 1.0), 0.0);
  const Expr angle =
      offset_series(right_angles, where(is_far, -twice_root, size), square, format_of(x).coefficients.asin);
  return flip_sign(angle, sign_of(x));
}

Expr acos(const Expr& x) {
  const auto [is_far, square, twice_root] = half_angle(abs(x));
  const Expr right_angles = where(is_far, where(x < 0.0, like(x, 2.0), 0.0), 1.0);
  const Expr far = flip_sign(twice_root, sign_of(x));
  return offset_series(right_angles, where(is_far, far, -x), square, format_of(x).coefficients.asin);
}

Expr atan(const Expr& x) {
  const Expr size = abs(x);
  const Expr is_steep = size > 1.0;
  const Expr slope = where(is_steep, -1.0 / size, size);
  const Expr right_angles = where(is_steep, like(x, 1.0), 0.0);
  const Expr angle = offset_series(right_angles, slope, slope * slope, format_of(x).coefficients.atan);
  return flip_sign(angle, sign_of(x));
}

Expr atan2(const Expr& y, const Expr& x) {
  const Expr run = abs(x);
  const Expr rise = abs(y);
  const Expr is_steep = rise > run;
  const Expr smaller = where(is_steep, -run, rise);
  const Expr ratio = smaller / where(is_steep, rise, run);
  // Two zeros or two infinities have an angle, though they have no ratio.
  const Expr diagonal = where(equal(run, 0.0), like(x, 0.0), 1.0);
  const Expr slope = where(equal(run, rise), diagonal, ratio);
  const Expr leftwards = sign_of(x);
  const Expr right_angles = where(is_steep, 1.0, where(equal(leftwards, 0), like(x, 0.0), 2.0));
  const Expr leading = flip_sign(slope, leftwards);
  const Expr angle = offset_series(right_angles, leading, slope * slope, format_of(x).coefficients.atan);
  return flip_sign(angle, sign_of(y));
}

}  // namespace raddle::lib::elementary
