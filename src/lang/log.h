// A trace's side of the log: see `runtime/log.h`.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"
#include "runtime/log.h"

namespace raddle::lang {

using runtime::Log;
using runtime::Message;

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
