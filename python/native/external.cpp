// Addresses, threads and foreign code.
#include "raddle/lang/external.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "convert.h"
#include "lists.h"
#include "raddle/lang/control.h"

namespace raddle::python {
namespace {

std::string bytes_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::list call(const External& code, nb::handle arguments, const std::vector<ValueType>& result_types) {
  return wrap_each(lang::call_external(code, to_exprs(arguments), result_types));
}

}  // namespace

void bind_external(nb::module_& module) {
  nb::enum_<External::Kind>(module, "ExternalKind")
      .value("address", External::Kind::address)
      .value("llvm", External::Kind::llvm)
      .value("assembly", External::Kind::assembly)
      .value("intrinsic", External::Kind::intrinsic);
  nb::class_<External>(module, "External")
      .def("__init__", [](External* self, External::Kind kind, std::string name, const nb::bytes& source,
                          bool is_pure) { new (self) External{kind, std::move(name), bytes_of(source), is_pure}; })
      .def("call", call);
  module.def("address_of", [](nb::handle cell) {
    const auto* held = instance<PlaceValue>(cell);
    if (held == nullptr) lang::fail(ErrorKind::type, "only a cell of a field or an array has an address");
    return wrap(held->place.address());
  });
  module.def("global_thread_idx", [] { return wrap(lang::global_thread_index()); });
}

}  // namespace raddle::python
