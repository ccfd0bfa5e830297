// The memory behind fields, ndarrays and NumPy arguments.
#pragma once

#include <string>

#include "module.h"
#include "raddle/driver/view.h"

namespace raddle::python {

/// The native base of `Field` and `Ndarray`.
struct Storage {
  bool is_field = false;
  /// Empty until a field's tree is allocated, and again after `reset`.
  View view;
  /// What a trace that takes this as a parameter depends on.
  std::string signature;
};

/// The storage inside `object`, allocated by now, or null if it is some other object.
const Storage* allocated_storage(nb::handle object);

/// What a trace that takes the view as an array depends on.
std::string array_signature(const View& view);

/// An ndarray, or anything with the buffer protocol or DLPack, held for as long as a launch uses it.
class ArrayArgument {
 public:
  /// The last `element_rank` axes of a borrowed array are its element.
  ArrayArgument(nb::handle object, int element_rank);

  [[nodiscard]] const View& view() const { return view_; }

 private:
  nb::object memory_;
  View view_;
};

}  // namespace raddle::python
