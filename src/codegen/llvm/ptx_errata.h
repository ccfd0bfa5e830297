#pragma once

#include <string>
#include <string_view>

namespace raddle::codegen {

/// Respells the instructions that NVIDIA's assembler is known to get wrong.
std::string avoid_ptx_errata(std::string_view ptx);

}  // namespace raddle::codegen
