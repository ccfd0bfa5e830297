#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "runtime/backend.h"

namespace raddle::runtime::vulkan {

/// The bytes from `low` up to `high`.
struct Range {
  Address low = 0;
  Address high = 0;

  static constexpr Range everything() { return {0, ~Address{0}}; }
  [[nodiscard]] bool overlaps(Range other) const { return low < other.high && other.low < high; }
  bool operator==(const Range&) const = default;
};

/// What commands have read and written since the last barrier, which says whether the next one needs another.
class Hazards {
 public:
  [[nodiscard]] bool forbid_reading(Range range) const { return written_.overlaps(range); }
  [[nodiscard]] bool forbid_writing(Range range) const { return written_.overlaps(range) || read_.overlaps(range); }
  void note_read(Range range) { read_.add(range); }
  void note_write(Range range) { written_.add(range); }
  void clear() { read_.count = written_.count = 0; }

 private:
  /// Once full it covers everything, so a search is always short.
  struct Ranges {
    [[nodiscard]] bool overlaps(Range range) const {
      return std::any_of(items.begin(), items.begin() + count, [&](Range item) { return item.overlaps(range); });
    }
    void add(Range range) {
      if (std::count(items.begin(), items.begin() + count, range) > 0) return;
      if (count < items.size()) {
        items[count++] = range;
      } else {
        items.front() = Range::everything();
      }
    }

    std::array<Range, 64> items;
    std::size_t count = 0;
  };

  Ranges read_;
  Ranges written_;
};

}  // namespace raddle::runtime::vulkan
