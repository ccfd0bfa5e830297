// Prints, checks and warnings, in both directions.
#include "reports.h"

#include <nanobind/stl/string.h>

#include "convert.h"
#include "raddle/lang/report.h"

namespace raddle::python {
namespace {

/// From tuples of text, a value or None, and a format.
std::vector<lang::Piece> to_pieces(nb::handle tuples) {
  std::vector<lang::Piece> pieces;
  for (const nb::handle tuple : tuples) {
    pieces.push_back({.text = nb::cast<std::string>(tuple[0]), .format = nb::cast<std::string>(tuple[2])});
    if (!tuple[1].is_none()) pieces.back().value = to_expr(tuple[1]);
  }
  return pieces;
}

}  // namespace

nb::str to_text(std::string_view message) {
  PyObject* const text =
      PyUnicode_DecodeUTF8(message.data(), static_cast<Py_ssize_t>(message.size()), "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

void print_to_python(std::string_view text) {
  const nb::gil_scoped_acquire locked;
  nb::module_::import_("sys").attr("stdout").attr("write")(nb::str(text.data(), text.size()));
}

void warn_in_python(const std::string& message, const std::vector<SourceLocation>& locations) {
  const nb::gil_scoped_acquire locked;
  const nb::object category = nb::module_::import_("raddle.errors").attr("RaddleWarning");
  const nb::module_ warnings = nb::module_::import_("warnings");
  if (locations.empty()) {
    warnings.attr("warn")(to_text(message), category, nb::module_::import_("raddle._frames").attr("level_of_user")());
  } else {
    warnings.attr("warn_explicit")(to_text(message), category, locations[0].file, locations[0].line, locations[0].file);
  }
}

void bind_reports(nb::module_& module) {
  nb::enum_<Bounds>(module, "Bounds")
      .value("unchecked", Bounds::unchecked)
      .value("checked", Bounds::checked)
      .value("clamped", Bounds::clamped);
  module.def("set_bounds", lang::set_bounds);
  module.def("is_debugging", lang::is_debugging);
  module.def("print", [](nb::handle pieces) { lang::print(to_pieces(pieces)); });
  module.def("fail_assertion",
             [](nb::handle pieces) { lang::check(lang::boolean(false), ErrorKind::assertion, to_pieces(pieces)); });
}

}  // namespace raddle::python
