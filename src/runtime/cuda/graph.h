#pragma once

#include <memory>
#include <span>

#include "runtime/backend.h"

namespace raddle::runtime::cuda {

/// The commands' code must outlive it.
std::unique_ptr<Graph> build_graph(Backend& backend, std::span<const Command> commands);

}  // namespace raddle::runtime::cuda
