#pragma once

#include <vector>

#include "raddle/driver/view.h"

namespace raddle::algorithms {

/// Working memory for one call. Allocating on a GPU takes longer than a scan, so the device keeps it for the next,
/// unless it is large, or the call is in a stream or a recording, whose work may overlap another's.
class Scratch {
 public:
  explicit Scratch(const Device& device);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  /// At least `length` cells, which hold anything.
  View take(const ValueType& element, std::int64_t length);

 private:
  Device device_;
  bool is_kept_;
  std::vector<View> spare_;
  std::vector<View> taken_;
};

}  // namespace raddle::algorithms
