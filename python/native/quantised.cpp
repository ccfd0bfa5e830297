// Quantised types, and the views that pack them.
#include "raddle/driver/quantised.h"

#include <nanobind/stl/vector.h>

#include "convert.h"
#include "storage.h"

namespace raddle::python {

void bind_quantised(nb::module_& module) {
  using Integers = std::vector<std::int64_t>;
  nb::class_<Quantised>(module, "Quantised")
      .def_static("integer", [](int bits, bool is_signed,
                                nb::handle compute) { return Quantised::integer(bits, is_signed, to_scalar(compute)); })
      .def_static("fixed",
                  [](int bits, double step, bool is_signed, nb::handle compute) {
                    return Quantised::fixed(bits, step, is_signed, to_scalar(compute));
                  })
      .def_static("floating", &Quantised::floating);
  nb::class_<Packing>(module, "Packing")
      .def(nb::init<int>())
      .def("add", &Packing::add)
      .def("add_sharing_exponent",
           [](Packing& packing, const std::vector<Quantised>& types) { return packing.add_sharing_exponent(types); })
      .def_prop_ro("word", [](const Packing& packing) { return ValueType{packing.word()}; });
  module.def("packed_members", packed_members, nb::arg("words"), nb::arg("packing"));
  module.def("packed_array", [](const View& words, const Quantised& type, const Integers& cells,
                                const Integers& origins) { return packed_array(words, type, cells, origins); });
}

}  // namespace raddle::python
