#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "raddle/driver/view.h"
#include "raddle/tensor/types.h"
#include "runtime/fork.h"

namespace raddle::tensor {

/// Buffers that tensors have finished with. Fresh memory costs a page fault for each page on the CPU, and a
/// synchronisation on a GPU. Work runs in order, so a buffer can be reused as soon as it is given back.
class BufferPool {
 public:
  /// The device must not own the pool through this handle.
  explicit BufferPool(Device device) : device_(std::move(device)) {}

  /// With one axis, and holding anything.
  View take(Type type, std::int64_t size);
  void give(View cells);
  /// The cells will not come back.
  void forget(const View& cells);
  void release();

  [[nodiscard]] std::int64_t allocations() const { return allocations_; }
  [[nodiscard]] std::int64_t spare_bytes() const;

 private:
  void drop_spares();

  Device device_;
  mutable runtime::BriefMutex mutex_;
  std::unordered_map<std::int64_t, std::vector<View>> spare_;  ///< By size and type.
  std::int64_t spare_bytes_ = 0;
  std::int64_t busy_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::int64_t allocations_ = 0;
};

}  // namespace raddle::tensor
