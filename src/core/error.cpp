#include "raddle/core/error.h"

#include <fmt/core.h>

namespace raddle {
namespace {

std::string describe(std::string text, const std::vector<SourceLocation>& locations) {
  for (std::size_t depth = 0; depth < locations.size(); ++depth) {
    const SourceLocation& location = locations[depth];
    // A recursion would repeat one line hundreds of times.
    if (depth > 1 && location.line == locations[depth - 1].line && location.file == locations[depth - 1].file) continue;
    text += fmt::format("\n  {} {}:{}", depth == 0 ? "at" : "called from", location.file, location.line);
  }
  return text;
}

}  // namespace

Error::Error(ErrorKind kind, std::string message, std::vector<SourceLocation> locations)
    : std::runtime_error(describe(message, locations)),
      kind_(kind),
      message_(std::move(message)),
      locations_(std::move(locations)) {}

}  // namespace raddle
