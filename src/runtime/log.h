// A kernel reports through a log in ordinary device memory, so prints and checks need no op of their own, work on every
// back end, and cannot ruin a GPU's context. A record is a message's number, then the bits of each value. The text
// stays on the host.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/core/types.h"

namespace raddle::runtime {

/// Positions in the log, which is an array of u64.
struct Log {
  static constexpr std::int64_t printed = 0;  ///< How many words of prints were offered, even past the capacity.
  static constexpr std::int64_t failed = 1;   ///< Whether `failure` holds a record.
  static constexpr std::int64_t failure = 2;
  static constexpr std::int64_t prints = 1024;
  static constexpr std::int64_t size = std::int64_t{1} << 23;
};

struct Message {
  struct Part {
    std::string text;
    std::optional<ValueType> type;
    std::string format;
  };
  std::vector<Part> parts;
  ErrorKind kind = ErrorKind::assertion;
  std::vector<SourceLocation> locations;

  /// How many scalars follow the number in a record.
  [[nodiscard]] std::size_t word_count() const;
  /// Throws if a format does not suit its value.
  [[nodiscard]] std::string render(std::span<const Bits> words) const;
};

}  // namespace raddle::runtime
