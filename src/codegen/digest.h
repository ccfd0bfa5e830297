#pragma once

#include <string>
#include <string_view>

namespace raddle::codegen {

/// A cryptographic hash, as 64 hexadecimal digits. It stands here because LLVM supplies it.
std::string digest(std::string_view bytes);

}  // namespace raddle::codegen
