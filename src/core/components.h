#pragma once

#include "raddle/core/layout.h"
#include "raddle/core/types.h"

namespace raddle {

/// The axis that numbers a vector's or matrix's components, packed in row-major order; none for a scalar.
inline void add_component_axis(Layout& layout, const Shape& shape) {
  if (shape.rank == 1) layout.axes.push_back({.digits = {{shape.rows, 1}}});
  if (shape.rank == 2) layout.axes.push_back({.digits = {{shape.rows, shape.columns}, {shape.columns, 1}}});
}

}  // namespace raddle
