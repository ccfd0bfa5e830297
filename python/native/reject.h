#pragma once

#include <string>

#include "raddle/core/error.h"

namespace raddle::python {

[[noreturn]] inline void reject(const std::string& message) { throw Error(ErrorKind::argument, message); }

}  // namespace raddle::python
