// Telling autodiff what to make of a value.
#pragma once

#include "raddle/embed/forward.h"
#include "raddle/embed/struct_members.h"
#include "raddle/lang/gradient.h"

namespace raddle {

/// The same value, with a derivative of zero.
RADDLE_FORWARD_1(stop_grad, lang::stop_gradient, a)

/// From here to the end of the current block, what is read from the field or array has a derivative of zero.
template <class Cells>
  requires requires(const Cells& cells) { cells.cells(); }
void stop_grad(const Cells& cells) {
  std::apply([](const auto&... member) { (lang::stop_gradient(member.cells()), ...); }, embed::leaves_of(cells));
}

}  // namespace raddle
