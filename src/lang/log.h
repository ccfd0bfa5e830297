// A kernel reports through a log in ordinary device memory, so prints and checks need no op of their own, work on every
// back end, and cannot ruin a GPU's context. A record is a message's number, then the bits of each value. The text
// stays on the host.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/function.h"
#include "raddle/core/error.h"

namespace raddle::lang {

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

/// What a trace that reports anything needs at launch.
struct Reports {
  ir::MemoryId log;
  /// What atomics update: the log, or on a device without 64-bit atomics, the halves of its first words.
  ir::MemoryId header;
  std::uint32_t log_slot = 0;
  /// A device numbers the messages of all its kernels. This slot takes the number of this kernel's first.
  std::uint32_t first_number_slot = 0;
  std::vector<Message> messages;

  [[nodiscard]] std::int64_t in_header(std::int64_t position) const { return header == log ? position : 2 * position; }
};

}  // namespace raddle::lang
