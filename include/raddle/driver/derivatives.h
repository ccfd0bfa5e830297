// Where the derivatives of a view's cells are kept.
#pragma once

#include <cstdint>
#include <string>

#include "raddle/driver/view.h"

namespace raddle {

enum class Derivative : std::uint8_t {
  gradient,  ///< Of the loss by each cell: what reverse mode finds.
  dual,      ///< Of each cell along the seed: what forward mode finds.
};

/// Gives a view of floats zeroed cells for that derivative, unless it has them. Its parts share them.
void add_derivative(const View& view, Derivative kind);
/// The same for another library's memory, which brings its own: `cells` must have the same strides. It replaces any
/// that the view had.
void set_derivative(const View& view, Derivative kind, const View& cells);
/// Laid out like the view; empty if it has none.
View find_derivative(const View& view, Derivative kind);
/// The same, but throws if it has none.
View derivative(const View& view, Derivative kind);
/// Zeroes all that `add_derivative` made on the device.
void clear_derivatives(const Device& device, Derivative kind);

/// What warnings call the view and its parts.
void set_name(const View& view, std::string name);

}  // namespace raddle
