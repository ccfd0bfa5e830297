#pragma once

namespace raddle {

/// A CPU's.
inline constexpr int cache_line_bytes = 64;

}  // namespace raddle
