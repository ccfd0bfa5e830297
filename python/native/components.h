#pragma once

#include <fmt/core.h>

#include "convert.h"

namespace raddle::python {

/// Calls `visit` with each component of a value argument, in row-major order. Throws if it is not of the type.
template <class Visit>
void for_each_component(const ValueType& type, nb::handle object, Visit&& visit) {
  if (type.shape.is_complex) {
    for (const Bits part : to_complex_bits(type.scalar, object)) visit(part);
    return;
  }
  if (type.shape.rank == 0) return visit(to_bits(type.scalar, object));
  if (PySequence_Check(object.ptr()) == 0 || PySequence_Size(object.ptr()) != type.shape.rows) {
    PyErr_Clear();
    throw Error(ErrorKind::argument, fmt::format("expected {}, but got {}", to_string(type), nb::repr(object).c_str()));
  }
  const ValueType row{type.scalar, type.shape.rank == 2 ? Shape::vector(type.shape.columns) : Shape{}};
  for (const nb::handle item : object) for_each_component(row, item, visit);
}

}  // namespace raddle::python
