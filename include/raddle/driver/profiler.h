// Where a device's time and memory have gone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "raddle/driver/device.h"

namespace raddle {

struct Timing {
  std::int64_t count = 0;
  // In seconds; 0 if the count is.
  double total = 0;
  double min = 0;
  double max = 0;

  void add(double seconds);
  [[nodiscard]] double mean() const { return count > 0 ? total / static_cast<double>(count) : 0; }
};

/// The steps from a kernel's source to its first launch. Every device times these.
struct CompileTimes {
  Timing tracing;
  Timing passes;
  Timing code_generation;
  Timing disk_cache_hits;
  Timing loading;
};

/// Tasks are timed only on a device with `DeviceOptions::profile`, and asking another about them throws. A task is a
/// parallel loop, or the serial code between two; a GPU times them itself, without the host's delay in launching.
class Profiler {
 public:
  explicit Profiler(Device device) : device_(std::move(device)) {}

  /// Of whole launches of the kernels with this name.
  [[nodiscard]] Timing kernel(std::string_view name) const;
  [[nodiscard]] double total_seconds() const;
  /// A row for each task, the slowest first.
  [[nodiscard]] std::string table() const;
  /// A row for each run of a task, in order.
  [[nodiscard]] std::string timeline() const;
  void clear() const;

  [[nodiscard]] CompileTimes compile_times() const;
  [[nodiscard]] std::string compile_table() const;
  void clear_compile_times() const;

  /// What the device holds for fields, arrays and its own scratch.
  [[nodiscard]] std::int64_t allocated_bytes() const;

 private:
  Device device_;
};

}  // namespace raddle
