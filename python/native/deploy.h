#pragma once

#include "module.h"

namespace raddle::python {

void bind_deploy(nb::module_& module);

}  // namespace raddle::python
