#pragma once

#include <memory>

#include "runtime/backend.h"

namespace raddle::runtime::cpu {

std::unique_ptr<Backend> make_backend(int workers);

}  // namespace raddle::runtime::cpu
