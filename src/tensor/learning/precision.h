// Layers compute in at least f32, and round once.
#pragma once

#include <string>

#include "raddle/tensor/layers.h"
#include "tensor/trail.h"

namespace raddle::tensor {

/// The type of the result of the function `name`.
inline Type real_float_for(const Tensor& x, std::string_view name) {
  if (x.type().is_complex) {
    reject("`" + std::string(name) + "` takes real numbers, not " + to_string(x.type()), ErrorKind::type);
  }
  return is_float(x.type().scalar) ? x.type() : default_float(x.device());
}

/// The function's argument is a snapshot, so its gradient may hold it.
template <class Function>
Tensor widely(const Tensor& x, std::string_view name, const Function& function) {
  const Type type = real_float_for(x, name);
  return astype(function(snapshot(astype(x, widened(type)))), type);
}

}  // namespace raddle::tensor
