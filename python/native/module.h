// The parts of `raddle._native`. `_native.pyi` describes them from Python's side.
#pragma once

#include <nanobind/nanobind.h>

namespace raddle::python {

namespace nb = nanobind;

void bind_values(nb::module_& module);
void bind_library(nb::module_& module);
void bind_device(nb::module_& module);
void bind_external(nb::module_& module);
void bind_storage(nb::module_& module);
void bind_syntax_trees(nb::module_& module);
void bind_tracing(nb::module_& module);
void bind_simt(nb::module_& module);
void bind_launcher(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_autodiff(nb::module_& module);
void bind_canvas(nb::module_& module);
void bind_algorithms(nb::module_& module);
void bind_distributed(nb::module_& module);
/// Makes the module `raddle.tensor._core`.
void bind_tensors();
/// Makes `raddle.tensor._learning`.
void bind_learning();

/// Call from a `catch` block: raises the C++ exception in Python.
void raise_current_exception() noexcept;

}  // namespace raddle::python
