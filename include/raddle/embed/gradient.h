// Telling autodiff what to make of a value.
#pragma once

#include "raddle/embed/struct_members.h"
#include "raddle/embed/value.h"
#include "raddle/lang/gradient.h"

namespace raddle {

/// The same value, with a derivative of zero.
template <embed::KernelValue X>
auto stop_grad(const X& value, const embed::Where& where = embed::Where::current()) {
  return embed::typed<embed::type_of<X>>(lang::stop_gradient(embed::Argument(value, where).use()));
}

/// From here to the end of the current block, what is read from the field or array has a derivative of zero.
template <class Cells>
  requires requires(const Cells& cells) { cells.cells(); }
void stop_grad(const Cells& cells) {
  std::apply([](const auto&... member) { (lang::stop_gradient(member.cells()), ...); }, embed::leaves_of(cells));
}

}  // namespace raddle
