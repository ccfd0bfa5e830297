#pragma once

#include <string>

#include "ir/function.h"

namespace raddle::driver {

/// Everything in a function that its machine code depends on, so not its name or locations, in a few bytes for each
/// op. The cache compares all of it: a collision of hashes cannot run the wrong code.
std::string fingerprint(const ir::Function& function);

}  // namespace raddle::driver
