// The levels of sparse trees.
#include "raddle/driver/sparse.h"

#include <nanobind/stl/vector.h>

#include "convert.h"
#include "lists.h"
#include "raddle/driver/block_local.h"
#include "storage.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

using Integers = std::vector<std::int64_t>;

void bind_in_kernel(nb::class_<SparseLevel>& level) {
  level
      .def("begin_for", [](const SparseLevel& self,
                           const Integers& origins) { return wrap_each(self.begin_for(origins, take_loop_config())); })
      .def("is_active", [](const SparseLevel& self, nb::handle cell) { return wrap(self.is_active(to_indices(cell))); })
      .def("activate", [](const SparseLevel& self, nb::handle cell) { self.activate(to_indices(cell)); })
      .def("deactivate", [](const SparseLevel& self, nb::handle cell) { self.deactivate(to_indices(cell)); })
      .def("length", [](const SparseLevel& self, nb::handle list) { return wrap(self.length(to_indices(list))); })
      .def("append", [](const SparseLevel& self, nb::handle list, const std::vector<View>& fields, nb::handle objects) {
        const std::vector<lang::Expr> values = to_exprs(objects);
        return wrap(self.append(to_indices(list), fields, values));
      });
}

void bind_on_host(nb::class_<SparseLevel>& level) {
  level
      .def(
          "host_is_active", [](const SparseLevel& self, const Integers& cell) { return self.is_active(cell); },
          WithoutGil())
      .def(
          "host_activate", [](const SparseLevel& self, const Integers& cell) { self.activate(cell); }, WithoutGil())
      .def(
          "host_deactivate", [](const SparseLevel& self, const Integers& cell) { self.deactivate(cell); }, WithoutGil())
      .def(
          "host_length", [](const SparseLevel& self, const Integers& list) { return self.length(list); }, WithoutGil())
      .def("host_append",
           [](const SparseLevel& self, const Integers& list, const std::vector<View>& fields,
              const std::vector<nb::bytes>& packed) {
             std::vector<const void*> cells;
             cells.reserve(packed.size());
             for (const nb::bytes& cell : packed) cells.push_back(cell.data());
             const Unlocked unlocked;
             return self.append(list, fields, cells);
           })
      .def("active_cells", &SparseLevel::active_cells, WithoutGil())
      .def("deactivate_all", &SparseLevel::deactivate_all, WithoutGil())
      .def(
          "pool",
          [](const SparseLevel& self) {
            const auto [blocks, capacity, block_bytes] = self.pool();
            return Integers{blocks, capacity, block_bytes};
          },
          WithoutGil());
}

}  // namespace

void bind_sparse(nb::module_& module) {
  nb::class_<SparseLevel> level(module, "SparseLevel");
  level.def(nb::init<const View&, int>()).def("list_axis", &SparseLevel::list_axis);
  bind_in_kernel(level);
  bind_on_host(level);
  module.def("begin_for_virtual",
             [](const View& field) { return wrap_each(begin_for_virtual(field, take_loop_config())); });
  module.def("no_activate", no_activate);
  module.def("block_local", block_local);
  module.def("rescale_index", [](const Integers& from, const Integers& to, nb::handle index) {
    return wrap(rescale_index(from, to, to_indices(index)));
  });
}

}  // namespace raddle::python
