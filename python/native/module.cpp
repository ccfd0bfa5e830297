#include "module.h"

#include <nanobind/stl/string.h>

#include <exception>
#include <new>

#include "deploy.h"
#include "mesh.h"
#include "raddle/core/error.h"
#include "raddle/driver/program.h"
#include "reports.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

const char* class_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::syntax:
      return "RaddleSyntaxError";
    case ErrorKind::type:
      return "RaddleTypeError";
    case ErrorKind::index:
      return "RaddleIndexError";
    case ErrorKind::argument:
      return "RaddleArgumentError";
    case ErrorKind::assertion:
      return "RaddleAssertionError";
    case ErrorKind::device:
    case ErrorKind::internal:
      break;
  }
  return "RaddleRuntimeError";
}

std::string with_source(const Error& error) {
  nb::list locations;
  for (const auto& [file, line, column] : error.locations()) locations.append(nb::make_tuple(file, line, column));
  return error.message() + nb::cast<std::string>(nb::module_::import_("raddle._excerpts").attr("trail")(locations));
}

void raise_error(const Error& error) {
  const nb::object type = nb::module_::import_("raddle.errors").attr(class_name(error.kind()));
  // The tracer adds its own locations, which know the whole expression at fault.
  const bool is_late = !Trace::is_active() && !error.locations().empty();
  PyErr_SetObject(type.ptr(), to_text(is_late ? with_source(error) : error.message()).ptr());
}

}  // namespace

void raise_current_exception() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      raise_error(error);
    }
  } catch (nb::python_error& error) {
    // Our own errors name the user's lines, and the frames that they came through are all ours.
    if (error.matches(nb::module_::import_("raddle.errors").attr("RaddleError"))) {
      PyException_SetTraceback(error.value().ptr(), Py_None);
      PyErr_SetObject(error.type().ptr(), error.value().ptr());
    } else {
      error.restore();
    }
  } catch (const Interrupted&) {
    raise_interrupt();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace raddle::python

NB_MODULE(_native, module) {
  namespace python = raddle::python;
  // Fields and kernels are usually globals, which Python need not free before it exits.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator([](const std::exception_ptr& exception, void*) {
    try {
      std::rethrow_exception(exception);
    } catch (const raddle::Error& error) {
      python::raise_error(error);
    } catch (const raddle::Interrupted&) {
      python::raise_interrupt();
    }
  });
  python::prepare_unlocking();
  python::bind_values(module);
  python::bind_library(module);
  python::bind_device(module);
  python::bind_external(module);
  python::bind_storage(module);
  python::bind_reports(module);
  python::bind_syntax_trees(module);
  python::bind_tracing(module);
  python::bind_simt(module);
  python::bind_launcher(module);
  python::bind_streams(module);
  python::bind_autodiff(module);
  python::bind_canvas(module);
  python::bind_algorithms(module);
  python::bind_distributed(module);
  python::bind_mesh(module);
  python::bind_deploy(module);
  python::bind_tensors();
  python::bind_learning();
}
