#include "storage.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "convert.h"
#include "raddle/driver/program.h"
#include "raddle/driver/tree.h"

namespace raddle::python {
namespace {

using Integers = std::vector<std::int64_t>;
using HostArray = nb::ndarray<nb::c_contig, nb::device::cpu>;
using ConstHostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

template <class T>
void append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

std::string field_signature(const View& view) {
  std::string bytes = array_signature(view);
  for (const Layout::Axis& axis : view.layout().axes) {
    append(bytes, axis.origin);
    append(bytes, axis.digits.size());
    for (const Layout::Digit& digit : axis.digits) append(bytes, digit);
  }
  return bytes;
}

Scalar scalar_of(const Py_buffer& buffer) {
  std::string_view format = buffer.format;
  if (format.starts_with('@') || format.starts_with('=')) format.remove_prefix(1);
  const auto is_one_of = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  const int bits = static_cast<int>(buffer.itemsize) * 8;
  if (is_one_of("bhilq")) return integer_type(bits, true);
  if (is_one_of("BHILQ")) return integer_type(bits, false);
  if (is_one_of("efd")) return bits == 16 ? Scalar::f16 : bits == 32 ? Scalar::f32 : Scalar::f64;
  if (is_one_of("?")) return Scalar::u1;
  throw Error(ErrorKind::argument, fmt::format("kernels cannot take an array of format '{}'", buffer.format));
}

nb::object memory_of(nb::handle object) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) {
    if (nb::hasattr(object, "__dlpack__")) return memory_of(nb::module_::import_("numpy").attr("from_dlpack")(object));
    throw Error(ErrorKind::argument,
                fmt::format("expected an ndarray or a NumPy array, but got {}", class_name_of(object)));
  }
  nb::object memory = nb::steal(PyMemoryView_FromObject(object.ptr()));
  if (!memory.is_valid()) throw nb::python_error();
  return memory;
}

View borrow(const Py_buffer& buffer, int element_rank) {
  if (buffer.ndim < element_rank) {
    throw Error(ErrorKind::argument,
                fmt::format("the element needs {} axes, but the array has {}", element_rank, buffer.ndim));
  }
  Integers extents(buffer.shape, buffer.shape + buffer.ndim);
  Integers strides(buffer.strides, buffer.strides + buffer.ndim);
  if (const std::string_view format = buffer.format; element_rank == 0 && (format == "Zf" || format == "Zd")) {
    extents.push_back(2);
    strides.push_back(buffer.itemsize / 2);
    const ValueType element{format == "Zf" ? Scalar::f32 : Scalar::f64, Shape::complex()};
    return View::borrow(buffer.buf, element, extents, strides, buffer.readonly == 0);
  }
  const auto from_end = [&](int count) { return static_cast<int>(extents[extents.size() - count]); };
  Shape shape;
  if (element_rank == 1) shape = Shape::vector(from_end(1));
  if (element_rank == 2) shape = Shape::matrix(from_end(2), from_end(1));
  return View::borrow(buffer.buf, {scalar_of(buffer), shape}, extents, strides, buffer.readonly == 0);
}

void check_size(const View& view, std::int64_t cells, std::size_t bytes) {
  const ValueType& element = view.element_type();
  if (std::cmp_not_equal(bytes, cells * element.shape.size() * byte_size(element.scalar))) {
    throw Error(ErrorKind::internal, "a host array has the wrong size for its view");
  }
}

void bind_view(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def_static("allocate", [](const Device& device, const ValueType& element, const Integers& extents,
                                 const Integers& origins) { return View::allocate(device, element, extents, origins); })
      .def("component", &View::component)
      .def("copy_to",
           [](const View& view, const HostArray& host) {
             check_size(view, view.cell_count(), host.nbytes());
             const nb::gil_scoped_release unlocked;
             view.copy_to(host.data());
           })
      .def("copy_from",
           [](const View& view, const ConstHostArray& host) {
             check_size(view, view.cell_count(), host.nbytes());
             const nb::gil_scoped_release unlocked;
             view.copy_from(host.data());
           })
      .def("read",
           [](const View& view, const Integers& subscript) {
             const ValueType& element = view.element_type();
             std::string cell(static_cast<std::size_t>(element.shape.size()) * byte_size(element.scalar), '\0');
             {
               const nb::gil_scoped_release unlocked;
               view.read(subscript, cell.data());
             }
             return nb::bytes(cell.data(), cell.size());
           })
      .def("write",
           [](const View& view, const Integers& subscript, const nb::bytes& cell) {
             check_size(view, 1, cell.size());
             const void* const data = cell.data();
             const nb::gil_scoped_release unlocked;
             view.write(subscript, data);
           })
      .def("fill", [](const View& view, const nb::bytes& cell) {
        check_size(view, 1, cell.size());
        const void* const data = cell.data();
        const nb::gil_scoped_release unlocked;
        view.fill(data);
      });

  nb::class_<LayoutTree>(module, "LayoutTree")
      .def(nb::init<>())
      .def_ro_static("root", &LayoutTree::root)
      .def("dense", [](LayoutTree& tree, int parent, const std::vector<int>& axes,
                       const Integers& extents) { return tree.dense(parent, axes, extents); })
      .def("place", [](LayoutTree& tree, int level, const ValueType& element,
                       const Integers& origins) { return tree.place(level, element, origins); })
      .def("extents", &LayoutTree::extents)
      .def("allocate", &LayoutTree::allocate);
}

}  // namespace

std::string array_signature(const View& view) {
  const ValueType& element = view.element_type();
  std::string bytes = {static_cast<char>(type_code(element)), static_cast<char>(element.shape.rank),
                       static_cast<char>(view.rank()), static_cast<char>(needs_wide_indices(view))};
  append(bytes, element.shape.rows);
  append(bytes, element.shape.columns);
  return bytes;
}

const Storage* allocated_storage(nb::handle object) {
  const Storage* const storage = instance<Storage>(object);
  if (storage != nullptr && !storage->view) object.attr("_allocate")();
  return storage;
}

ArrayArgument::ArrayArgument(nb::handle object, int element_rank) {
  if (const Storage* storage = allocated_storage(object)) {
    if (storage->is_field) throw Error(ErrorKind::argument, "expected an ndarray, but got a field; use template()");
    view_ = storage->view;
  } else {
    memory_ = memory_of(object);
    view_ = borrow(*PyMemoryView_GET_BUFFER(memory_.ptr()), element_rank);
  }
}

void bind_storage(nb::module_& module) {
  bind_view(module);
  nb::class_<Storage>(module, "Storage")
      .def("__init__", [](Storage* self, bool is_field) { new (self) Storage{is_field}; })
      .def("_view", [](nb::pointer_and_handle<Storage> self) { return allocated_storage(self.h)->view; })
      .def("_attach",
           [](Storage& self, const View& view) {
             self.view = view;
             self.signature = self.is_field ? field_signature(view) : array_signature(view);
           })
      .def("_detach", [](Storage& self) { self.view = {}; });
}

}  // namespace raddle::python
