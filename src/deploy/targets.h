// Matching a module's targets with this machine's devices.
#pragma once

#include <memory>
#include <span>

#include "deploy/format.h"
#include "raddle/deploy/module.h"
#include "runtime/backend.h"

namespace raddle::deploy {

struct Choice {
  Image::Target* target = nullptr;
  std::unique_ptr<runtime::Backend> backend;
};

/// The fastest of the wanted targets that this machine can run. If there is none, the error says why for each.
Choice choose_target(std::span<Image::Target> targets, const LoadOptions& options);

[[nodiscard]] std::unique_ptr<runtime::Executable> load_code(const Choice& choice, runtime::CompiledKernel code);

}  // namespace raddle::deploy
