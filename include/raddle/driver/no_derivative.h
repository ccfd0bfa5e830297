// For algorithms that autodiff cannot see into.
#pragma once

#include <string_view>

#include "raddle/driver/view.h"

namespace raddle {

/// Throws if a tape or forward mode would follow a derivative of the view into the `algorithm`, such as "a sort".
void refuse_derivative(const View& view, std::string_view algorithm, std::string_view cure);

}  // namespace raddle
