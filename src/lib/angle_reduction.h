#pragma once

#include "lib/floats.h"

namespace raddle::lib {

/// An angle as `quadrant * pi/2 + remainder`, with the remainder within pi/4 of zero.
struct ReducedAngle {
  Expr quadrant;  ///< A word, of which the low two bits count.
  Pair remainder;
};

/// The remainder has a full mantissa of right bits, however large the angle. That must not be negative.
ReducedAngle reduce_angle(const Expr& angle);

}  // namespace raddle::lib
