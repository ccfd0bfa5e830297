// Rays and transforms. Angles are in radians, and the conventions are those of Taichi's `ti.math`.
#pragma once

#include "raddle/lang/expr.h"

namespace raddle::lib {

lang::Expr distance(const lang::Expr& a, const lang::Expr& b);
/// The normal has unit length.
lang::Expr reflect(const lang::Expr& incident, const lang::Expr& normal);
/// Both have unit length, and `ratio` is of the refractive indices. Zero under total internal reflection.
lang::Expr refract(const lang::Expr& incident, const lang::Expr& normal, const lang::Expr& ratio);

/// The unit 2-vector at this angle.
lang::Expr vdir(const lang::Expr& angle);
/// 2x2, anticlockwise.
lang::Expr rotation2d(const lang::Expr& angle);

// Homogeneous 4x4 matrices. The rotations turn the frame, so they turn a column vector the other way.
lang::Expr translate(const lang::Expr& x, const lang::Expr& y, const lang::Expr& z);
lang::Expr scale(const lang::Expr& x, const lang::Expr& y, const lang::Expr& z);
lang::Expr rot_by_axis(const lang::Expr& axis, const lang::Expr& angle);
lang::Expr rot_yaw_pitch_roll(const lang::Expr& yaw, const lang::Expr& pitch, const lang::Expr& roll);
/// `rot_yaw_pitch_roll(z, x, y)`.
lang::Expr rotation3d(const lang::Expr& x, const lang::Expr& y, const lang::Expr& z);

}  // namespace raddle::lib
