// The elements of meshes.
#include "mesh.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include "convert.h"
#include "raddle/driver/mesh.h"

namespace raddle::python {
namespace {

using Corners = nb::ndarray<const std::int64_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

nb::object to_array(std::span<const int> numbers) {
  return nb::ndarray<nb::numpy, const int, nb::ndim<1>>(numbers.data(), {numbers.size()}).cast(nb::rv_policy::copy);
}

template <lang::Expr (Elements::*convert)(const lang::Expr&) const>
nb::object converted(const Elements& elements, nb::handle index) {
  return wrap((elements.*convert)(to_index(index)));
}

}  // namespace

void bind_mesh(nb::module_& module) {
  nb::enum_<ElementKind>(module, "ElementKind")
      .value("verts", ElementKind::vertex)
      .value("edges", ElementKind::edge)
      .value("faces", ElementKind::face)
      .value("cells", ElementKind::cell);
  nb::class_<Elements>(module, "Elements")
      .def("sibling", &Elements::sibling)
      .def("size", &Elements::size)
      .def("fixed_count", &Elements::fixed_count)
      .def("relation",
           [](const Elements& self, ElementKind to) {
             const Relation& relation = self.relation(to);
             return nb::make_tuple(to_array(relation.offsets), to_array(relation.items));
           })
      .def("ids", [](const Elements& self) { return to_array(self.ids()); })
      .def("slots", [](const Elements& self) { return to_array(self.slots()); })
      .def("patch_offsets", [](const Elements& self) { return to_array(self.patch_offsets()); })
      .def("host_slot_of", [](const Elements& self, std::int64_t id) { return self.slot_of(id); })
      .def("stage", &Elements::stage)
      .def("note_loop", &Elements::note_loop)
      .def("id_of", converted<&Elements::id_of>)
      .def("slot_of", converted<&Elements::slot_of>)
      .def("patch_of", converted<&Elements::patch_of>)
      .def("patch_offset", converted<&Elements::patch_offset>)
      .def("neighbour_count", [](const Elements& self, nb::handle slot,
                                 ElementKind to) { return wrap(self.neighbour_count(to_index(slot), to)); })
      .def("neighbour", [](const Elements& self, nb::handle slot, ElementKind to, nb::handle number) {
        return wrap(self.neighbour(to_index(slot), to, to_index(number)));
      });
  module.def("mesh_vertices", [](const Device& device, const Corners& corners, std::optional<std::int64_t> count) {
    return Mesh(device, {corners.data(), corners.size()}, static_cast<int>(corners.shape(1)), count).verts();
  });
}

}  // namespace raddle::python
