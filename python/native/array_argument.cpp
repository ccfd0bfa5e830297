#include "array_argument.h"

#include <fmt/format.h>

#include <bit>
#include <string_view>

#include "convert.h"
#include "dlpack.h"
#include "raddle/driver/interop.h"
#include "raddle/tensor/tensor.h"
#include "reject.h"
#include "storage.h"

namespace raddle::python {
namespace {

ForeignArray describe(const Py_buffer& buffer) {
  std::string_view format = buffer.format;
  const std::string_view native_orders = std::endian::native == std::endian::little ? "@=<" : "@=>!";
  if (format.find_first_of(native_orders) == 0) format.remove_prefix(1);
  const auto is_one_of = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  const int bits = static_cast<int>(buffer.itemsize) * 8;
  const bool is_complex = format == "Zf" || format == "Zd";
  const auto scalar = [&] {
    if (is_one_of("bhilq")) return integer_type(bits, true);
    if (is_one_of("BHILQ")) return integer_type(bits, false);
    if (is_one_of("efd")) return bits == 16 ? Scalar::f16 : bits == 32 ? Scalar::f32 : Scalar::f64;
    if (is_one_of("?")) return Scalar::u1;
    if (is_complex) return bits == 64 ? Scalar::f32 : Scalar::f64;
    reject(fmt::format("kernels cannot take an array of format '{}'", buffer.format));
  };
  return {.data = buffer.buf,
          .scalar = scalar(),
          .is_complex = is_complex,
          .extents = {buffer.shape, buffer.shape + buffer.ndim},
          .byte_strides = {buffer.strides, buffer.strides + buffer.ndim},
          .writable = buffer.readonly == 0};
}

View view_of(const Tensor& tensor, int element_rank) {
  View cells = tensor.view();
  if (element_rank == 0 || tensor.type().is_complex) return cells;
  const ForeignArray array{.data = cells.data(),
                           .scalar = tensor.type().scalar,
                           .extents = cells.extents(),
                           .byte_strides = cells.byte_strides(),
                           .writable = cells.is_writable(),
                           .owner = std::make_shared<View>(cells)};
  return array.view(tensor.device(), element_rank);
}

}  // namespace

ArrayArgument::ArrayArgument(nb::handle object, int element_rank) {
  if (const Storage* storage = allocated_storage(object)) {
    if (storage->is_field) reject("expected an ndarray, but got a field; use template()");
    view_ = storage->view;
    return;
  }
  if (const Tensor* tensor = instance<Tensor>(object)) {
    view_ = view_of(*tensor, element_rank);
    return;
  }
  if (PyObject_CheckBuffer(object.ptr()) != 0) memory_ = nb::steal(PyMemoryView_FromObject(object.ptr()));
  if (!memory_.is_valid()) {
    PyErr_Clear();  // CuPy's arrays have the buffer protocol, and refuse it.
    take_dlpack(object, element_rank);
    return;
  }
  Py_buffer buffer;
  if (PyObject_GetBuffer(memory_.ptr(), &buffer, PyBUF_FULL_RO) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  const bool is_structured = std::string_view(buffer.format).starts_with("T{") && nb::hasattr(object, "dtype");
  if (!is_structured) view_ = describe(buffer).view({}, element_rank);
}

void ArrayArgument::take_dlpack(nb::handle object, int element_rank) {
  if (!nb::hasattr(object, "__dlpack__")) {
    reject(fmt::format("expected an ndarray or a NumPy array, but got {}", class_name_of(object)));
  }
  nb::object loan;
  try {
    loan = nb::module_::import_("raddle._dlpack").attr("ask_for")(object);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    reject(nb::str(error.value()).c_str());
  }
  const ForeignArray array = ForeignArray::of(nb::object(loan[0]));
  if (!loan[1].is_none()) gpu_ = nb::cast<Device>(loan[1]);
  if (!loan[2].is_none()) stream_ = PyLong_AsVoidPtr(loan[2].ptr());
  if (!gpu_) owner_ = array.owner;
  view_ = array.view(gpu_, element_rank);
}

void ArrayArgument::before_launch() const {
  if (gpu_ && stream_) wait_for_stream(*gpu_, *stream_);
}

void ArrayArgument::after_launch() const {
  if (!gpu_) return;
  // DLPack orders only the producer before the consumer. With no stream to hold back, the host must wait.
  if (stream_) {
    make_stream_wait(*gpu_, *stream_);
  } else {
    gpu_->synchronise();
  }
}

nb::object own_gradient_of(nb::handle object, bool is_adjoint) {
  if (PyObject_CheckBuffer(object.ptr()) != 0 || !nb::getattr(object, "requires_grad", Py_False).is(Py_True)) {
    return nb::none();
  }
  return nb::module_::import_("raddle._autograd").attr("gradient_of")(object, is_adjoint);
}

}  // namespace raddle::python
