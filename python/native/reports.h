#pragma once

#include <string_view>

#include "module.h"
#include "raddle/core/checks.h"

namespace raddle::python {

/// A message may quote a path that is not UTF-8, whose bytes become escapes.
nb::str to_text(std::string_view message);

/// To `sys.stdout`, so that a notebook or a test sees it, in order with Python's own prints.
void print_to_python(std::string_view text);
void warn_in_python(const std::string& message, const std::vector<SourceLocation>& locations);

void bind_reports(nb::module_& module);

}  // namespace raddle::python
