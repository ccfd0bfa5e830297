// The class of tensors, with its operators and subscripts. They build graphs under the GIL, and the engine lets go of
// it whenever it compiles, launches or waits: see `raddle/core/waiting.h`.
#include "tensor.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include "convert.h"
#include "raddle/tensor/functions.h"
#include "raddle/tensor/gradients.h"

namespace raddle::python {
namespace {

using tensor::Number;
using tensor::Operand;
using tensor::Sizes;
using tensor::Subscript;
using tensor::Type;
using Binary = Tensor (*)(const Operand&, const Operand&);

[[noreturn]] void reject(nb::handle object, std::string_view wanted) {
  const bool is_array = nb::hasattr(object, "shape") || is_list_or_tuple(object);
  throw Error(ErrorKind::type, fmt::format("expected {}, but got {}{}", wanted, class_name_of(object),
                                           is_array ? "; convert it with asarray" : ""));
}

long double whole_number(nb::handle object) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return value;
  std::uint64_t large = 0;
  return nb::try_cast(object, large) ? static_cast<long double>(large) : nb::cast<double>(nb::float_(object));
}

nb::object from_number(const Number& number) {
  const auto real = static_cast<double>(number.real);
  if (number.kind == Number::Kind::boolean) return nb::bool_(real != 0);
  if (number.kind == Number::Kind::real) return nb::float_(real);
  if (number.kind == Number::Kind::complex) return nb::steal(PyComplex_FromDoubles(real, number.imaginary));
  return real < 0 ? nb::int_(static_cast<std::int64_t>(number.real)) : nb::int_(static_cast<Bits>(number.real));
}

/// One that is too large for 64 bits is clipped.
std::int64_t to_position(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0 || nb::hasattr(object, "__len__") != (instance<Tensor>(object) != nullptr)) {
    throw Error(ErrorKind::index,
                fmt::format("a tensor's subscripts are integers, slices, None, ... and tensors, not {}",
                            class_name_of(object)));
  }
  const Py_ssize_t position = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return position;
}

Subscript to_subscript(nb::handle object, const Tensor& x) {
  if (PyBool_Check(object.ptr())) return tensor::full(x.device(), {}, object.is(Py_True));
  if (PyLong_Check(object.ptr())) return std::int64_t{PyNumber_AsSsize_t(object.ptr(), nullptr)};
  if (object.is_none()) return tensor::NewAxis{};
  if (object.is(Py_Ellipsis)) return tensor::Ellipsis{};
  if (instance<Tensor>(object) != nullptr) return to_located(object);
  if (!PySlice_Check(object.ptr())) return to_position(object);
  static PyObject* const start = PyUnicode_InternFromString("start");
  static PyObject* const stop = PyUnicode_InternFromString("stop");
  static PyObject* const step = PyUnicode_InternFromString("step");
  const auto bound = [&](nb::handle name) {
    const nb::object given = nb::getattr(object, name);
    return given.is_none() ? std::nullopt : std::optional(to_position(given));
  };
  return tensor::Slice{bound(start), bound(stop), bound(step).value_or(1)};
}

std::vector<Subscript> to_subscripts(nb::handle key, const Tensor& x) {
  if (!PyTuple_Check(key.ptr())) return {to_subscript(key, x)};
  std::vector<Subscript> subscripts;
  for (const nb::handle item : key) subscripts.push_back(to_subscript(item, x));
  return subscripts;
}

/// Whether an operator should leave the other operand to answer. An array gets an error that says the cure instead.
bool is_stranger(nb::handle other) {
  return instance<Tensor>(other) == nullptr && !find_number(other) && !nb::hasattr(other, "shape");
}

void bind_operator(nb::class_<Tensor>& type, const std::string& name, Binary function, bool has_variants) {
  const auto bind = [&](const char* prefix, bool is_reflected) {
    type.def(
        fmt::format("__{}{}__", prefix, name).c_str(),
        [=](const Tensor& self, nb::handle other) -> nb::object {
          if (is_stranger(other)) return nb::not_implemented();
          return nb::cast(is_reflected ? function(to_operand(other), self) : function(self, to_operand(other)));
        },
        nb::arg().none());
  };
  bind("", false);
  if (!has_variants) return;
  bind("r", true);
  type.def(fmt::format("__i{}__", name).c_str(), [=](nb::pointer_and_handle<Tensor> self, nb::handle other) {
    tensor::update(*self.p, function(*self.p, to_operand(other)));
    return nb::borrow(self.h);
  });
}

void bind_operators(nb::class_<Tensor>& type) {
  using namespace tensor;
  const Binary product = [](const Operand& a, const Operand& b) {
    if (a.tensor() == nullptr || b.tensor() == nullptr) throw Error(ErrorKind::type, "`@` takes two tensors; use `*`");
    return matmul(*a.tensor(), *b.tensor());
  };
  // clang-format off
  const std::pair<const char*, Binary> arithmetic[] = {
      {"add", add}, {"sub", subtract}, {"mul", multiply}, {"truediv", divide}, {"floordiv", floor_divide},
      {"mod", tensor::remainder}, {"pow", tensor::pow}, {"matmul", product}, {"and", bitwise_and}, {"or", bitwise_or},
      {"xor", bitwise_xor}, {"lshift", bitwise_left_shift}, {"rshift", bitwise_right_shift}};
  const std::pair<const char*, Binary> comparisons[] = {
      {"eq", equal}, {"ne", not_equal}, {"lt", less}, {"le", less_equal}, {"gt", greater}, {"ge", greater_equal}};
  // clang-format on
  for (const auto& [name, function] : arithmetic) bind_operator(type, name, function, true);
  for (const auto& [name, function] : comparisons) bind_operator(type, name, function, false);
  type.def("__neg__", negative).def("__pos__", positive).def("__abs__", tensor::abs).def("__invert__", bitwise_invert);
  type.attr("__hash__") = nb::none();
}

void check_bytes(const Sizes& shape, Type type, std::size_t bytes) {
  std::size_t wanted = type.bytes();
  for (const std::int64_t extent : shape) wanted *= extent;
  if (bytes != wanted) throw Error(ErrorKind::internal, "a host array has the wrong size for its tensor");
}

void bind_class(nb::module_& module) {
  nb::class_<Tensor> type(module, "Tensor", nb::is_weak_referenceable(), nb::is_final(),
                          "An array whose elements are computed when they are needed.");
  type.def_prop_ro("dtype", &Tensor::type)
      .def_prop_ro("_device", [](const Tensor& x) { return x.device(); })
      .def_prop_ro("shape", [](const Tensor& x) { return nb::tuple(nb::cast(x.shape())); })
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro("size", &Tensor::size)
      .def_prop_ro("is_realised", &Tensor::is_realised)
      .def_prop_ro("mT", tensor::matrix_transpose)
      .def_prop_ro("T",
                   [](const Tensor& x) {
                     if (x.rank() == 2) return tensor::matrix_transpose(x);
                     throw Error(ErrorKind::argument, "`T` needs two axes, not shape " + tensor::to_string(x.shape()) +
                                                          "; use mT or permute_dims");
                   })
      .def("item", [](const Tensor& x) { return from_number(x.item()); })
      .def(
          "__getitem__", [](const Tensor& x, nb::handle key) { return x[to_subscripts(key, x)]; }, nb::arg().none())
      .def(
          "__setitem__",
          [](const Tensor& x, nb::handle key, nb::handle value) { x.assign(to_subscripts(key, x), to_operand(value)); },
          nb::arg().none(), nb::arg().none())
      .def("_lend", &Tensor::lend)
      .def("_copy_to", [](const Tensor& x, const nb::ndarray<nb::c_contig, nb::device::cpu>& host) {
        check_bytes(x.shape(), x.type(), host.nbytes());
        x.copy_to(host.data());
      });
  bind_operators(type);

  module.def("view", [](const View& cells) { return Tensor(cells); });
  module.def("upload", [](const Device& device, Type element, const Sizes& shape,
                          const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& host) {
    check_bytes(shape, element, host.nbytes());
    return Tensor(device, element, shape, host.data());
  });
}

}  // namespace

std::optional<Number> find_number(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyFloat_Check(raw)) return PyFloat_AsDouble(raw);
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return Number(Number::Kind::integer, whole_number(object));
  if (PyComplex_Check(raw))
    return Number(Number::Kind::complex, PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  if (!is_numpy_scalar(object)) return std::nullopt;
  const nb::object plain = object.attr("item")();
  return is_numpy_scalar(plain) ? std::nullopt : find_number(plain);
}

Number to_number(nb::handle object) {
  if (const std::optional<Number> number = find_number(object)) return *number;
  const Tensor* const x = instance<Tensor>(object);
  if (x == nullptr) reject(object, "a number");
  if (tensor::is_tracked(*x)) {
    throw Error(ErrorKind::argument,
                "a gradient cannot follow a tensor that stands for a number; use arithmetic, or `stop_gradient`");
  }
  return x->item();
}

const Tensor& to_tensor(nb::handle object) {
  if (const Tensor* const x = instance<Tensor>(object)) return *x;
  reject(object, "a tensor");
}

Operand to_operand(nb::handle object) {
  if (const Tensor* const x = instance<Tensor>(object)) return *x;
  if (const std::optional<Number> number = find_number(object)) return *number;
  reject(object, "a tensor or a number");
}

std::vector<Tensor> to_tensors(nb::handle sequence) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : sequence) tensors.push_back(to_tensor(item));
  return tensors;
}

tensor::Located to_located(nb::handle object) {
  static const nb::handle find = nb::object(nb::module_::import_("raddle._frames").attr("line_of_user")).release();
  const nb::object found = find();
  return {to_tensor(object), SourceLocation{nb::cast<std::string>(found[0]), nb::cast<int>(found[1])}};
}

nb::handle from_type(Type type) {
  static const nb::handle by_code = nb::object(nb::module_::import_("raddle._dtypes").attr("_BY_CODE")).release();
  return PyDict_GetItem(by_code.ptr(), nb::int_(type_code(type.value_type())).ptr());
}

void bind_tensors() {
  auto module = nb::borrow<nb::module_>(PyImport_AddModule("raddle.tensor._core"));
  bind_class(module);
  bind_tensor_functions(module);
}

}  // namespace raddle::python
