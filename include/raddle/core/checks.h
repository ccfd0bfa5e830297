#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "raddle/core/error.h"

namespace raddle {

/// What a subscript outside its array does.
enum class Bounds : std::uint8_t {
  unchecked,
  /// A read gives 0, a write is dropped, and the next synchronisation throws.
  checked,
  /// It names the nearest cell.
  clamped,
};

using WarningHandler = std::function<void(const std::string& message, const std::vector<SourceLocation>& locations)>;

}  // namespace raddle
