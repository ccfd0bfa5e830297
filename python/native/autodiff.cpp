// Derivatives, tapes and forward mode.
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "convert.h"
#include "module.h"
#include "raddle/driver/forward_mode.h"
#include "raddle/driver/no_derivative.h"
#include "raddle/driver/program.h"
#include "raddle/driver/tape.h"
#include "raddle/lang/gradient.h"
#include "unlocked.h"

namespace raddle::python {

void bind_autodiff(nb::module_& module) {
  using Reals = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  using Steps = std::function<void()>;

  nb::enum_<Derivative>(module, "Derivative").value("gradient", Derivative::gradient).value("dual", Derivative::dual);
  module.def("add_derivative", add_derivative);
  module.def("set_derivative", set_derivative);
  module.def("find_derivative", [](const View& view, Derivative kind) {
    const View found = find_derivative(view, kind);
    return found ? std::optional(found) : std::nullopt;
  });
  module.def("clear_derivatives", clear_derivatives, WithoutGil());
  module.def("set_name", set_name);
  module.def("refuse_derivative", refuse_derivative);

  module.def("stop_gradient", [](nb::handle value) { return wrap(lang::stop_gradient(to_expr(value))); });
  module.def("stop_gradient_of", [](const lang::ArrayRef& array) { lang::stop_gradient(array); });
  module.def("gradient_parameter",
             [](const lang::ArrayRef& array) { return Trace::current().gradient_parameter(array); });

  nb::class_<TapeOptions>(module, "TapeOptions").def(nb::init<bool, bool, bool, std::vector<View>, std::int64_t>());
  nb::class_<Tape>(module, "Tape")
      .def(nb::init<const View&, TapeOptions>())
      .def(nb::init<const Device&, TapeOptions>())
      .def("backward", &Tape::backward, WithoutGil())
      .def("stop", &Tape::stop, WithoutGil())
      .def("bytes", &Tape::bytes);
  module.def(
      "with_gradient",
      [](const Device& device, const Steps& forward, const std::optional<Steps>& backward) {
        with_gradient(device, forward, backward.value_or(nullptr));
      },
      nb::arg(), nb::arg(), nb::arg().none());

  nb::class_<ForwardMode>(module, "ForwardMode")
      .def("__init__", [](ForwardMode* self, const View& parameter, const Reals& seed, bool clear_duals) {
        new (self) ForwardMode(parameter, {seed.data(), seed.size()}, clear_duals);
      });
  module.def("hessian_times", [](const View& loss, const View& parameter, const Reals& direction, const Steps& body) {
    return hessian_times(loss, parameter, {direction.data(), direction.size()}, body);
  });
}

}  // namespace raddle::python
