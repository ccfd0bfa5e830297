#pragma once

#include <memory>

#include "runtime/backend.h"

namespace raddle::runtime::cuda {

// These are all about the GPU that `choose_gpu` gives; the last two throw if there is none.
bool is_available();
/// 90 for an H100.
int compute_capability();
/// What every GPU of that generation can do.
Capabilities capabilities_of(int compute_capability);
std::unique_ptr<Backend> make_backend();

}  // namespace raddle::runtime::cuda
