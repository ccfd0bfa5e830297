// Views to and from DLPack's capsules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "module.h"
#include "raddle/driver/view.h"

namespace raddle::python {

/// Another library's array, as it describes it.
struct ForeignArray {
  /// Consumes the capsule.
  static ForeignArray of(nb::handle capsule);

  /// The last `element_rank` axes are the element. With no device the view is borrowed, and `owner` must outlive it.
  [[nodiscard]] View view(const std::optional<Device>& device, int element_rank) const;

  void* data = nullptr;
  Scalar scalar = Scalar::f32;
  bool is_complex = false;
  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> byte_strides;
  bool writable = true;
  std::shared_ptr<const void> owner;
};

/// It keeps the view's buffer alive. Throws an argument error if DLPack cannot describe the view.
nb::object to_capsule(const View& view, bool is_versioned, bool is_copy);

}  // namespace raddle::python
