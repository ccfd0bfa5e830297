#include "convert.h"

#include <fmt/format.h>

#include <cstdint>
#include <utility>

#include "raddle/lang/complex.h"

namespace raddle::python {
namespace {

std::int64_t to_int64(nb::handle integer) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow != 0) {
    lang::fail(ErrorKind::type, fmt::format("the integer {} does not fit the default type; give it one, as in u64(...)",
                                            nb::str(integer).c_str()));
  }
  return value;
}

lang::Expr from_sequence(nb::handle sequence) {
  std::vector<lang::Expr> parts;
  for (const nb::handle item : sequence) parts.push_back(to_expr(item));
  if (parts.empty()) lang::fail(ErrorKind::type, "a vector or matrix cannot be empty");
  const Shape row = parts.front().shape();
  for (const lang::Expr& part : parts) {
    if (part.shape().is_complex) lang::fail(ErrorKind::type, "a vector or matrix does not take complex numbers");
    if (part.shape() != row || row.rank == 2) {
      lang::fail(ErrorKind::type, "a vector needs a list of scalars, and a matrix a list of rows of one length");
    }
  }
  const int count = static_cast<int>(parts.size());
  return lang::compose(row.rank == 0 ? Shape::vector(count) : Shape::matrix(count, row.rows), parts);
}

}  // namespace

nb::object wrap(lang::Expr expr) { return nb::cast(ExprValue{{}, std::move(expr)}); }
nb::object wrap(lang::Place place) { return nb::cast(PlaceValue{{}, std::move(place)}); }

std::string class_name_of(nb::handle object) { return nb::str(object.type().attr("__name__")).c_str(); }

bool is_numpy_scalar(nb::handle object) {
  static const nb::handle generic = nb::object(nb::module_::import_("numpy").attr("generic")).release();
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(generic.ptr()));
}

lang::Expr to_expr(nb::handle object) {
  PyObject* const pointer = object.ptr();
  if (const auto* value = instance<ExprValue>(object)) return value->expr;
  if (const auto* value = instance<PlaceValue>(object)) return value->place.load();
  if (PyBool_Check(pointer)) return lang::boolean(pointer == Py_True);
  if (PyLong_Check(pointer)) return lang::integer_literal(to_int64(object));
  if (PyFloat_Check(pointer)) return lang::real_literal(PyFloat_AsDouble(pointer));
  if (PyComplex_Check(pointer)) {
    const Scalar type = promote(lang::default_float(), Scalar::f32);
    const auto [real, imaginary] = to_complex_bits(type, object);
    return lang::make_complex(lang::constant(type, real), lang::constant(type, imaginary));
  }
  if (is_list_or_tuple(object)) return from_sequence(object);
  if (nb::hasattr(object.type(), "_as_expr")) return to_expr(object.attr("_as_expr")());
  if (nb::hasattr(object.type(), "tolist")) {
    // A long double's list is itself.
    const nb::object plain = object.attr("tolist")();
    if (!plain.type().is(object.type())) return to_expr(plain);
  }
  lang::fail(ErrorKind::type, fmt::format("expected a number, vector or matrix, but got {}", class_name_of(object)));
}

lang::Expr to_index(nb::handle object) {
  if (is_numpy_scalar(object) && PyIndex_Check(object.ptr())) return to_index(nb::int_(object));
  if (!PyLong_Check(object.ptr())) return to_expr(object);
  const std::int64_t value = to_int64(object);
  return lang::integer(std::in_range<std::int32_t>(value) ? Scalar::i32 : Scalar::i64, value);
}

std::vector<lang::Expr> to_indices(nb::handle subscript) {
  if (subscript.is_none()) return {};
  if (!is_list_or_tuple(subscript)) return {to_index(subscript)};
  std::vector<lang::Expr> indices;
  for (const nb::handle item : subscript) {
    for (lang::Expr& index : to_indices(item)) indices.push_back(std::move(index));
  }
  return indices;
}

Scalar to_scalar(nb::handle dtype) {
  const ValueType type = to_type(dtype);
  if (type.shape.is_complex)
    throw Error(ErrorKind::type, "expected a real type such as f32, but got " + to_string(type));
  return type.scalar;
}

int type_code(const ValueType& type) {
  return static_cast<int>(type.scalar) + (type.shape.is_complex ? scalar_count : 0);
}

ValueType to_type(nb::handle dtype, const Shape& shape) {
  const auto is = [&](PyTypeObject& builtin) { return dtype.is(reinterpret_cast<PyObject*>(&builtin)); };
  const auto complex_of = [&](Scalar part) -> ValueType {
    if (shape.rank == 0) return {part, Shape::complex()};
    throw Error(ErrorKind::type, "a vector or matrix does not take complex numbers");
  };
  if (is(PyBool_Type)) return {Scalar::u1, shape};
  if (is(PyLong_Type)) return {lang::default_integer(), shape};
  if (is(PyFloat_Type)) return {lang::default_float(), shape};
  if (is(PyComplex_Type)) return complex_of(promote(lang::default_float(), Scalar::f32));
  const nb::object code = nb::getattr(dtype, "_code", nb::none());
  if (code.is_none()) {
    throw Error(ErrorKind::type,
                fmt::format("expected a scalar type such as f32, but got {}", nb::repr(dtype).c_str()));
  }
  const int number = nb::cast<int>(code);
  const auto scalar = static_cast<Scalar>(number % scalar_count);
  return number < scalar_count ? ValueType{scalar, shape} : complex_of(scalar);
}

lang::Expr cast_to(const lang::Expr& value, nb::handle dtype) {
  return lang::coerce(value, to_type(dtype, value.shape().is_complex ? Shape{} : value.shape()));
}

Shape to_shape(nb::handle extents) {
  const auto extent = [&](int axis) {
    int value = 0;
    if (!nb::try_cast(extents[axis], value) || value < 1) {
      throw Error(ErrorKind::type, "the size of a vector or matrix must be a positive compile-time integer");
    }
    return value;
  };
  const std::size_t rank = nb::len(extents);
  if (rank == 0) return {};
  return rank == 1 ? Shape::vector(extent(0)) : Shape::matrix(extent(0), extent(1));
}

nb::tuple from_shape(const Shape& shape) {
  if (shape.rank == 0 || shape.is_complex) return nb::make_tuple();
  return shape.rank == 1 ? nb::make_tuple(shape.rows) : nb::make_tuple(shape.rows, shape.columns);
}

Bits to_bits(Scalar type, nb::handle number) {
  if (is_float(type)) {
    const double value = PyFloat_AsDouble(number.ptr());
    if (value != -1 || PyErr_Occurred() == nullptr) return bits_from_double(type, value);
  } else {
    const auto value = static_cast<std::int64_t>(PyLong_AsUnsignedLongLongMask(number.ptr()));
    if (value != -1 || PyErr_Occurred() == nullptr) return bits_from_integer(type, value);
  }
  PyErr_Clear();
  if (is_numpy_scalar(number)) {
    const nb::object plain = number.attr("item")();
    if (PyBool_Check(plain.ptr())) return to_bits(type, plain);
  }
  throw Error(ErrorKind::argument, fmt::format("expected {}, but got {}", name(type), class_name_of(number)));
}

std::array<Bits, 2> to_complex_bits(Scalar type, nb::handle number) {
  PyObject* const given = number.ptr();
  // `complex` would parse a string too, so it is given only what is known to convert.
  const bool converts = !PyComplex_Check(given) && !PyFloat_Check(given) && !PyLong_Check(given) &&
                        nb::hasattr(number.type(), "__complex__");
  const nb::object value =
      converts ? nb::steal(PyObject_CallFunctionObjArgs(reinterpret_cast<PyObject*>(&PyComplex_Type), given, nullptr))
               : nb::borrow(number);
  const double real = value.is_valid() ? PyComplex_RealAsDouble(value.ptr()) : -1;
  if (real == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    throw Error(ErrorKind::argument,
                fmt::format("expected {}, but got {}", to_string({type, Shape::complex()}), class_name_of(number)));
  }
  return {bits_from_double(type, real), bits_from_double(type, PyComplex_ImagAsDouble(value.ptr()))};
}

nb::object from_bits(Scalar type, Bits bits) {
  if (type == Scalar::u1) return nb::bool_(bits != 0);
  if (is_float(type)) return nb::float_(bits_to_double(type, bits));
  return is_signed_integer(type) ? nb::int_(static_cast<std::int64_t>(bits)) : nb::int_(bits);
}

}  // namespace raddle::python
