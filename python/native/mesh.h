#pragma once

#include "module.h"

namespace raddle::python {

void bind_mesh(nb::module_& module);

}  // namespace raddle::python
