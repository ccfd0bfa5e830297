#pragma once

#include <string>
#include <utility>
#include <vector>

#include "raddle/core/error.h"

namespace raddle::driver {

/// Throws an argument error. Inside a trace, `lang::fail` finds the user's line.
[[noreturn]] inline void reject(const std::string& message, std::vector<SourceLocation> locations = {}) {
  throw Error(ErrorKind::argument, message, std::move(locations));
}

}  // namespace raddle::driver
