// Between Python's objects and Raddle's.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "module.h"
#include "raddle/lang/place.h"

namespace raddle::python {

/// What a kernel knows only at run time. Python's operators work on both kinds, and load a place when they meet it.
struct Value {};
struct ExprValue : Value {
  lang::Expr expr;
};
struct PlaceValue : Value {
  lang::Place place;
};

/// The C++ object inside an instance of the bound class `T` or a subclass, or null.
template <class T>
T* instance(nb::handle object) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<T>().ptr());
  return PyObject_TypeCheck(object.ptr(), type) ? nb::inst_ptr<T>(object) : nullptr;
}

nb::object wrap(lang::Expr expr);
nb::object wrap(lang::Place place);

std::string class_name_of(nb::handle object);
bool is_numpy_scalar(nb::handle object);
inline bool is_list_or_tuple(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

/// Numbers become literals, lists become vectors, and lists of lists or of vectors become matrices.
lang::Expr to_expr(nb::handle object);
/// The same, but a Python integer is an i32 unless it needs an i64.
lang::Expr to_index(nb::handle object);
/// What stands between the brackets of a subscript.
std::vector<lang::Expr> to_indices(nb::handle subscript);

/// From a `DataType`; in a kernel, from `int` and `float` too.
Scalar to_scalar(nb::handle dtype);
/// A `DataType`'s code is its `Scalar`, plus `scalar_count` for a complex number of those.
int type_code(const ValueType& type);
/// Components of that type, which may be complex if the shape is a scalar's.
ValueType to_type(nb::handle dtype, const Shape& shape = {});
/// Converts each component, to a complex type too.
lang::Expr cast_to(const lang::Expr& value, nb::handle dtype);
/// Shapes are tuples in Python, where a complex number is a scalar.
Shape to_shape(nb::handle extents);
nb::tuple from_shape(const Shape& shape);

/// Throws an argument error if the object is no number, or a float where the type is an integer.
Bits to_bits(Scalar type, nb::handle number);
/// The real and imaginary parts of any number, each of that type.
std::array<Bits, 2> to_complex_bits(Scalar type, nb::handle number);
nb::object from_bits(Scalar type, Bits bits);

}  // namespace raddle::python
