#include "raddle/core/error.h"

#include <fmt/core.h>

namespace raddle {
namespace {

std::string describe(std::string text, const std::vector<SourceLocation>& locations) {
  const char* relation = "at";
  for (const SourceLocation& location : locations) {
    text += fmt::format("\n  {} {}:{}", relation, location.file, location.line);
    relation = "called from";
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
