// What Python passes for an array parameter.
#pragma once

#include <memory>
#include <optional>

#include "module.h"
#include "raddle/driver/view.h"

namespace raddle::python {

/// An ndarray, a tensor, or anything with the buffer protocol or DLPack, held for as long as a launch uses it.
class ArrayArgument {
 public:
  /// The last `element_rank` axes of another library's array are its element.
  ArrayArgument(nb::handle object, int element_rank);

  /// Empty for a NumPy array of structs, which is passed member by member.
  [[nodiscard]] const View& view() const { return view_; }

  // Around a launch, these order it with the stream that the array's own library is using.
  void before_launch() const;
  void after_launch() const;

 private:
  void take_dlpack(nb::handle object, int element_rank);

  nb::object memory_;
  std::shared_ptr<const void> owner_;
  View view_;
  std::optional<Device> gpu_;
  std::optional<void*> stream_;  ///< If the library can tell us.
};

/// Where a tape or an adjoint adds to the gradient of a PyTorch tensor that requires one; None for anything else.
nb::object own_gradient_of(nb::handle object, bool is_adjoint);

}  // namespace raddle::python
