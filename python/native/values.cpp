// Operators, subscripts and methods of run-time values.
#include <fmt/format.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "convert.h"
#include "raddle/lang/complex.h"
#include "raddle/lib/linear_algebra.h"

namespace raddle::python {
namespace {

using lang::Expr;
using namespace nb::literals;
using Binary = Expr (*)(const Expr&, const Expr&);

template <Opcode code>
Expr binary(const Expr& a, const Expr& b) {
  return lang::apply(code, {a, b});
}

ValueType type_of(nb::handle value) {
  if (const auto* place = instance<PlaceValue>(value)) return place->place.type();
  return nb::cast<const ExprValue&>(value).expr.type();
}

/// A complex number counts as a scalar.
Shape shape_of(nb::handle value) {
  const Shape shape = type_of(value).shape;
  return shape.is_complex ? Shape{} : shape;
}

/// Of a place, a place; of a value, a value.
nb::object pick(nb::handle value, std::span<const int> numbers, Shape shape) {
  if (const auto* place = instance<PlaceValue>(value)) return wrap(place->place.pick(numbers, shape));
  return wrap(lang::pick(to_expr(value), numbers, shape));
}

std::vector<int> positions_in(nb::handle slice, int extent) {
  const auto [start, stop, step, count] = nb::borrow<nb::slice>(slice).compute(extent);
  if (count == 0) lang::fail(ErrorKind::index, "this slice is empty");
  std::vector<int> positions;
  for (int k = 0; std::cmp_less(k, count); ++k) positions.push_back(static_cast<int>(start + k * step));
  return positions;
}

nb::object line(nb::handle matrix, int axis, nb::handle index) {
  if (const auto* place = instance<PlaceValue>(matrix)) return wrap(place->place.line(axis, to_index(index)));
  return wrap(lang::line(to_expr(matrix), axis, to_index(index)));
}

/// At least one of the indices is a slice.
nb::object slice(nb::handle value, const nb::tuple& indices) {
  const Shape shape = shape_of(value);
  if (std::cmp_not_equal(indices.size(), shape.rank)) {
    lang::fail(ErrorKind::index, fmt::format("expected {} indices, but got {}", shape.rank, indices.size()));
  }
  for (int axis = 0; axis < shape.rank; ++axis) {
    const nb::object index = indices[axis];
    if (!PySlice_Check(index.ptr())) return slice(line(value, axis, index), nb::make_tuple(indices[1 - axis]));
  }
  const std::vector<int> rows = positions_in(indices[0], shape.rows);
  const std::vector<int> columns = shape.rank == 2 ? positions_in(indices[1], shape.columns) : std::vector{0};
  std::vector<int> numbers;
  for (const int row : rows) {
    for (const int column : columns) numbers.push_back(row * shape.columns + column);
  }
  return pick(value, numbers, {shape.rank, static_cast<int>(rows.size()), static_cast<int>(columns.size())});
}

nb::object subscript(nb::handle value, nb::handle index) {
  if (PySlice_Check(index.ptr())) return slice(value, nb::make_tuple(index));
  if (PyTuple_Check(index.ptr())) {
    for (const nb::handle item : index) {
      if (PySlice_Check(item.ptr())) return slice(value, nb::borrow<nb::tuple>(index));
    }
  }
  if (const auto* place = instance<PlaceValue>(value)) return wrap(place->place.element(to_indices(index)));
  return wrap(lang::element(to_expr(value), to_indices(index)));
}

std::optional<std::vector<int>> swizzle_numbers(std::string_view name) {
  for (const std::string_view letters : {"xyzw", "rgba", "stpq"}) {
    if (name.empty() || name.size() > 4 || name.find_first_not_of(letters) != std::string_view::npos) continue;
    std::vector<int> numbers;
    for (const char letter : name) numbers.push_back(static_cast<int>(letters.find(letter)));
    return numbers;
  }
  return std::nullopt;
}

nb::object swizzle(nb::handle value, std::string_view name) {
  const ValueType type = type_of(value);
  const auto numbers = swizzle_numbers(name);
  const std::string complaint = fmt::format("{} has no attribute '{}'", to_string(type), name);
  if (!numbers || shape_of(value).rank == 0 || type.shape.columns != 1) throw nb::attribute_error(complaint.c_str());
  if (std::ranges::max(*numbers) >= type.shape.rows) lang::fail(ErrorKind::syntax, complaint);
  return pick(value, *numbers, name.size() == 1 ? Shape{} : Shape::vector(static_cast<int>(name.size())));
}

/// The components of a vector, or the rows of a matrix.
nb::list unpack(nb::handle value) {
  const Expr whole = to_expr(value);
  const Shape shape = shape_of(value);
  if (shape.rank == 0) lang::fail(ErrorKind::type, "a scalar cannot be unpacked or iterated over");
  nb::list items;
  std::vector<int> numbers(shape.columns);
  for (int row = 0; row < shape.rows; ++row) {
    for (int column = 0; column < shape.columns; ++column) numbers[column] = row * shape.columns + column;
    items.append(wrap(lang::pick(whole, numbers, shape.rank == 1 ? Shape{} : Shape::vector(shape.columns))));
  }
  return items;
}

nb::list to_list(nb::handle value) {
  nb::list items;
  for (const nb::handle item : unpack(value)) {
    items.append(shape_of(item).rank == 0 ? nb::borrow(item) : nb::object(unpack(item)));
  }
  return items;
}

/// The parts of a complex place can be assigned.
nb::object complex_part(nb::handle value, int number) {
  if (type_of(value).shape.is_complex) return pick(value, {&number, 1}, {});
  return wrap((number == 0 ? lang::real_part : lang::imaginary_part)(to_expr(value)));
}

int rows_of(nb::handle value) {
  const Shape shape = shape_of(value);
  if (shape.rank == 0) lang::fail(ErrorKind::type, "a scalar has no length");
  return shape.rows;
}

void bind_operators(nb::class_<Value>& type) {
  struct Operator {
    const char* name;
    const char* reflected_name;
    Binary function;
  };
  static constexpr Operator operators[] = {
      {"__add__", "__radd__", binary<Opcode::add>},
      {"__sub__", "__rsub__", binary<Opcode::sub>},
      {"__mul__", "__rmul__", binary<Opcode::mul>},
      {"__truediv__", "__rtruediv__", lang::true_divide},
      {"__floordiv__", "__rfloordiv__", binary<Opcode::floor_div>},
      {"__mod__", "__rmod__", binary<Opcode::floor_mod>},
      {"__pow__", "__rpow__", binary<Opcode::pow>},
      {"__matmul__", "__rmatmul__", lang::matmul},
      {"__and__", "__rand__", binary<Opcode::bit_and>},
      {"__or__", "__ror__", binary<Opcode::bit_or>},
      {"__xor__", "__rxor__", binary<Opcode::bit_xor>},
      {"__lshift__", "__rlshift__", binary<Opcode::shl>},
      {"__rshift__", "__rrshift__", binary<Opcode::shr>},
      {"__lt__", "__gt__", binary<Opcode::lt>},
      {"__le__", "__ge__", binary<Opcode::le>},
      {"__eq__", nullptr, binary<Opcode::eq>},
      {"__ne__", nullptr, binary<Opcode::ne>},
  };
  for (const Operator& entry : operators) {
    const Binary function = entry.function;
    type.def(
        entry.name, [function](nb::handle a, nb::handle b) { return wrap(function(to_expr(a), to_expr(b))); },
        nb::arg().none());
    if (entry.reflected_name == nullptr) continue;
    type.def(
        entry.reflected_name, [function](nb::handle a, nb::handle b) { return wrap(function(to_expr(b), to_expr(a))); },
        nb::arg().none());
  }
  for (const auto& [name, code] :
       {std::pair{"__neg__", Opcode::neg}, {"__abs__", Opcode::abs}, {"__invert__", Opcode::bit_not}}) {
    type.def(name, [op = code](nb::handle a) { return wrap(lang::apply(op, {to_expr(a)})); });
  }
  type.def("__pos__", [](nb::handle a) { return wrap(to_expr(a)); });
  for (const char* name : {"__bool__", "__index__", "__float__", "__complex__"}) {
    type.def(name, [](nb::handle) {
      lang::fail(ErrorKind::type, "Python needs this value while compiling, but it is known only at run time");
    });
  }
  // Makes NumPy's scalars defer to the reflected operators.
  type.attr("__array_ufunc__") = nb::none();
}

void bind_methods(nb::class_<Value>& type) {
  using Unary = Expr (*)(const Expr&);
  for (const auto& [name, function] : {std::pair<const char*, Unary>{"transpose", lang::transpose},
                                       {"conjugate", lang::conjugate},
                                       {"trace", lib::trace},
                                       {"determinant", lib::determinant},
                                       {"inverse", lib::inverse},
                                       {"norm_sqr", lib::norm_sqr}}) {
    type.def(name, [call = function](nb::handle a) { return wrap(call(to_expr(a))); });
  }
  for (const auto& [name, function] : {std::pair<const char*, Binary>{"dot", lib::dot},
                                       {"cross", lib::cross},
                                       {"outer_product", lib::outer_product}}) {
    type.def(
        name, [call = function](nb::handle a, nb::handle b) { return wrap(call(to_expr(a), to_expr(b))); }, "other"_a);
  }
  const auto with_epsilon = [&](const char* name, Unary exact, Binary softened) {
    type.def(
        name,
        [exact, softened](nb::handle a, nb::handle eps) {
          return wrap(eps.is_none() ? exact(to_expr(a)) : softened(to_expr(a), to_expr(eps)));
        },
        "eps"_a = nb::none());
  };
  with_epsilon("norm", lib::norm, lib::norm);
  with_epsilon("norm_inv", lib::norm_inv, lib::norm_inv);
  with_epsilon("normalized", lib::normalized, lib::normalized);
  for (const auto& [name, code] : {std::pair{"sum", Opcode::add}, {"min", Opcode::min}, {"max", Opcode::max}}) {
    type.def(name, [op = code](nb::handle a) { return wrap(lang::reduce(op, to_expr(a))); });
  }
  for (const auto& [name, code] : {std::pair{"all", Opcode::bit_and}, {"any", Opcode::bit_or}}) {
    type.def(name, [op = code](nb::handle a) { return wrap(lang::reduce(op, lang::cast(to_expr(a), Scalar::u1))); });
  }
  type.def("cast", [](nb::handle a, nb::handle dtype) { return wrap(cast_to(to_expr(a), dtype)); }, "dtype"_a);
}

bool is_runtime(nb::handle object) {
  if (instance<Value>(object) != nullptr) return true;
  if (!is_list_or_tuple(object)) return false;
  const auto item = PyList_Check(object.ptr()) ? PyList_GetItem : PyTuple_GetItem;
  for (Py_ssize_t position = 0; position < Py_SIZE(object.ptr()); ++position) {
    if (is_runtime(item(object.ptr(), position))) return true;
  }
  return false;
}

}  // namespace

void bind_values(nb::module_& module) {
  nb::class_<ValueType>(module, "ValueType")
      .def("__init__",
           [](ValueType* self, nb::handle dtype, nb::handle shape) { *self = to_type(dtype, to_shape(shape)); })
      .def_prop_ro("code", type_code)
      .def_prop_ro("shape", [](const ValueType& type) { return from_shape(type.shape); })
      .def(
          "__eq__", [](const ValueType& a, const ValueType& b) { return a == b; }, nb::is_operator())
      .def("__repr__", [](const ValueType& type) { return nb::str(to_string(type).c_str()); });

  nb::class_<Value> value(module, "Value");
  bind_operators(value);
  bind_methods(value);
  value.def_prop_ro("type", type_of)
      .def_prop_ro("n", rows_of)
      .def_prop_ro("m", [](nb::handle self) { return type_of(self).shape.columns; })
      .def_prop_ro("ndim", [](nb::handle self) { return shape_of(self).rank; })
      .def_prop_ro("real", [](nb::handle self) { return complex_part(self, 0); })
      .def_prop_ro("imag", [](nb::handle self) { return complex_part(self, 1); })
      .def("to_list", to_list)
      .def("get_shape", [](nb::handle self) { return from_shape(type_of(self).shape); })
      .def("element_type",
           [](nb::handle self) { return nb::module_::import_("raddle._dtypes").attr("scalar_of")(type_of(self)); })
      .def("__len__", rows_of)
      .def("__iter__", [](nb::handle self) { return nb::iter(unpack(self)); })
      .def("__getitem__", subscript, nb::arg().none())
      .def("__getattr__", swizzle);

  const nb::class_<ExprValue, Value> expr(module, "Expr");
  const auto store = [](const PlaceValue& self, nb::handle source) { self.place.store(to_expr(source)); };
  nb::class_<PlaceValue, Value>(module, "Place")
      .def("load", [](const PlaceValue& self) { return wrap(self.place.load()); })
      .def("store", store, nb::arg().none())
      .def("fill", store, nb::arg().none())
      .def("atomic_load", [](const PlaceValue& self) { return wrap(self.place.atomic_load()); })
      .def("compare_and_swap",
           [](const PlaceValue& self, nb::handle expected, nb::handle source) {
             return wrap(self.place.compare_and_swap(to_expr(expected), to_expr(source)));
           })
      .def(
          "atomic",
          [](const PlaceValue& self, int code, nb::handle operand) {
            return wrap(self.place.atomic(static_cast<Opcode>(code), to_expr(operand)));
          },
          nb::arg(), nb::arg().none());

  module.def("is_runtime", is_runtime, nb::arg().none());
  module.def("swizzle_numbers", [](std::string_view name) {
    nb::list numbers;
    for (const int number : swizzle_numbers(name).value_or(std::vector<int>{})) numbers.append(number);
    return numbers;
  });
}

}  // namespace raddle::python
