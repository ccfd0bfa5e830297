// The memory behind fields and ndarrays.
#pragma once

#include <string>

#include "module.h"
#include "raddle/driver/view.h"
#include "raddle/lang/control.h"

namespace raddle::python {

/// The native base of `Field` and `Ndarray`.
struct Storage {
  bool is_field = false;
  /// Empty until a field's tree is allocated, and again after `reset`.
  View view;
  /// What a trace that takes this as a parameter depends on.
  std::string signature;
  /// The view's, at hand for launches.
  const Device* device = nullptr;
};

/// The native base of `StructField` and `StructNdarray`. Their attribute `_leaves` has a storage or another library's
/// array for each member that is not a struct, with the rank of its element.
struct StructStorage {
  bool is_field = false;
};

/// The storage inside `object`, allocated by now, or null if it is some other object.
const Storage* allocated_storage(nb::handle object);

/// What `loop_config` asked of the next loop, which is now begun.
lang::LoopConfig take_loop_config();
void bind_sparse(nb::module_& module);
void bind_quantised(nb::module_& module);

/// What a trace that takes the view as an array depends on.
std::string array_signature(const View& view);

}  // namespace raddle::python
