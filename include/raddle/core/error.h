#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace raddle {

/// Lines and columns count from 1; 0 means unknown.
struct SourceLocation {
  std::string file;
  int line = 0;
  int column = 0;
};

enum class ErrorKind : std::uint8_t {
  syntax,     ///< A construct where the language does not allow it.
  type,       ///< Operands of the wrong type or shape.
  index,      ///< A subscript known to be out of range.
  argument,   ///< A launch or a host call with the wrong arguments.
  device,     ///< A device that is missing, full or failing.
  internal,   ///< A fault in Raddle.
  assertion,  ///< A check that failed while a kernel ran.
};

/// The one exception that Raddle throws. `what()` is the message followed by the locations.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, std::string message, std::vector<SourceLocation> locations = {});

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] const std::string& message() const { return message_; }
  /// The user's line, then the inlined calls that led there, innermost first.
  [[nodiscard]] const std::vector<SourceLocation>& locations() const { return locations_; }

 private:
  ErrorKind kind_;
  std::string message_;
  std::vector<SourceLocation> locations_;
};

}  // namespace raddle
