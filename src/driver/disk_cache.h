#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "raddle/driver/device.h"

namespace raddle::driver {

/// Bytes by key, in a folder that any number of threads and processes share. Entries belong to one build of Raddle.
class DiskCache {
 public:
  /// `warn` hears once if the folder cannot be written.
  DiskCache(const CacheOptions& options, WarningHandler warn);

  /// Nothing if the entry is missing or damaged.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view contents);

 private:
  void write(const std::string& name, std::string_view contents) const;
  void account_for(std::size_t bytes) const;
  /// Deletes the entries that have gone unused for longest, and returns how many blocks the rest take.
  [[nodiscard]] std::uintmax_t trim() const;

  std::filesystem::path folder_;
  std::uintmax_t max_blocks_;
  WarningHandler warn_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace raddle::driver
