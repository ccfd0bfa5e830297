// Telling autodiff what to make of a value.
#pragma once

#include "raddle/lang/place.h"

namespace raddle::lang {

/// The same value, with a derivative of zero.
Expr stop_gradient(const Expr& value);
/// From here to the end of the current block, what is read from the array has a derivative of zero.
void stop_gradient(const ArrayRef& array);

}  // namespace raddle::lang
