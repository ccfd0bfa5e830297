// Blocks of threads, and what they do together.
#include "raddle/lang/simt.h"

#include <nanobind/stl/vector.h>

#include "convert.h"
#include "lists.h"
#include "raddle/lib/collectives.h"
#include "raddle/lib/copies.h"
#include "raddle/lib/linear_algebra.h"
#include "raddle/lib/matrix_product.h"

namespace raddle::python {
namespace {

using lang::ArrayRef;
using lang::Expr;
using lib::Group;

void bind_blocks(nb::module_& module) {
  nb::enum_<Scope>(module, "Scope")
      .value("subgroup", Scope::subgroup)
      .value("block", Scope::block)
      .value("device", Scope::device);
  nb::enum_<lang::Order>(module, "Order")
      .value("relaxed", lang::Order::relaxed)
      .value("acquire", lang::Order::acquire)
      .value("release", lang::Order::release)
      .value("acquire_release", lang::Order::acquire_release);

  module.def("block_size", lang::block_size);
  module.def("thread_index", [] { return wrap(lang::thread_index()); });
  module.def("block_index", [] { return wrap(lang::block_index()); });
  module.def("block_count", [] { return wrap(lang::block_count()); });
  module.def("shared_array", [](const ValueType& element, const std::vector<std::int64_t>& shape) {
    return lang::shared_array(element, shape);
  });
  module.def("block_barrier", lang::block_barrier);
  module.def("fence", lang::fence);
  module.def("ordered_atomic", [](nb::handle target, int code, nb::handle objects, Scope scope, lang::Order order) {
    const std::vector<Expr> operands = to_exprs(objects);
    const lang::Place& place = nb::cast<const PlaceValue&>(target).place;
    return wrap(lang::ordered_atomic(place, static_cast<Opcode>(code), operands, scope, order));
  });

  module.def("block_count_if", [](nb::handle condition) { return wrap(lib::block_count_if(to_expr(condition))); });
  module.def("block_any", [](nb::handle condition) { return wrap(lib::block_any(to_expr(condition))); });
  module.def("block_all", [](nb::handle condition) { return wrap(lib::block_all(to_expr(condition))); });
  module.def("block_reduce", [](int combiner, nb::handle value) {
    return wrap(lib::block_reduce(static_cast<Opcode>(combiner), to_expr(value)));
  });
  module.def("block_scan", [](int combiner, nb::handle value) {
    const auto [inclusive, exclusive, total] = lib::block_scan(static_cast<Opcode>(combiner), to_expr(value));
    return nb::make_tuple(wrap(inclusive), wrap(exclusive), wrap(total));
  });
}

template <class... Parameters>
auto method(Expr (Group::*function)(const Parameters&...) const) {
  return [function](const Group& group, std::conditional_t<true, nb::handle, Parameters>... operands) {
    return wrap((group.*function)(to_expr(operands)...));
  };
}

auto combining(Expr (Group::*function)(Opcode, const Expr&) const) {
  return [function](const Group& group, int combiner, nb::handle value) {
    return wrap((group.*function)(static_cast<Opcode>(combiner), to_expr(value)));
  };
}

void bind_groups(nb::module_& module) {
  nb::class_<Group>(module, "Group")
      .def_static("subgroup", Group::subgroup)
      .def_static("warp", Group::warp)
      .def("among", [](const Group& group, nb::handle mask) { return group.among(to_index(mask)); })
      .def("barrier", &Group::barrier)
      .def("match",
           [](const Group& group, nb::handle value, int bits) { return wrap(group.match(to_expr(value), bits)); })
      .def("lane", method(&Group::lane))
      .def("index", method(&Group::index))
      .def("ballot", method(&Group::ballot))
      .def("members", method(&Group::members))
      .def("elect", method(&Group::elect))
      .def("any", method(&Group::any))
      .def("all", method(&Group::all))
      .def("all_equal", method(&Group::all_equal))
      .def("shuffle", method(&Group::shuffle))
      .def("shuffle_up", method(&Group::shuffle_up))
      .def("shuffle_down", method(&Group::shuffle_down))
      .def("shuffle_xor", method(&Group::shuffle_xor))
      .def("broadcast_first", method(&Group::broadcast_first))
      .def("reduce", combining(&Group::reduce))
      .def("inclusive_scan", combining(&Group::inclusive_scan))
      .def("exclusive_scan", combining(&Group::exclusive_scan));
}

void bind_copies(nb::module_& module) {
  nb::enum_<lib::Copiers>(module, "Copiers")
      .value("thread", lib::Copiers::thread)
      .value("subgroup", lib::Copiers::subgroup)
      .value("block", lib::Copiers::block);
  module.def("load_vector", [](const ArrayRef& array, nb::handle index, int length) {
    return wrap(lib::load_vector(array, to_indices(index), length));
  });
  module.def("store_vector", [](const ArrayRef& array, nb::handle index, nb::handle vector) {
    lib::store_vector(array, to_indices(index), to_expr(vector));
  });
  module.def("widening_dot",
             [](nb::handle a, nb::handle b) { return wrap(lib::widening_dot(to_expr(a), to_expr(b))); });
  module.def("copy_cells", lib::copy);
  module.def("copy_cells_async", lib::copy_async);
  module.def("commit_copies", lib::commit_copies);
  module.def("wait_for_copies", lib::wait_for_copies);
}

void bind_matrices(nb::module_& module) {
  using lib::CooperativeMatrix;
  using lib::ProductShape;
  using Role = CooperativeMatrix::Role;
  nb::class_<ProductShape>(module, "ProductShape")
      .def("__init__", [](ProductShape* shape, nb::handle input, int rows, int columns,
                          int depth) { new (shape) ProductShape{to_scalar(input), rows, columns, depth}; })
      .def("runs_on_matrix_units", lib::runs_on_matrix_units)
      .def("left", [](const ProductShape& shape) { return CooperativeMatrix(shape, Role::left); })
      .def("right", [](const ProductShape& shape) { return CooperativeMatrix(shape, Role::right); })
      .def("sum", [](const ProductShape& shape) { return CooperativeMatrix(shape, Role::sum); });
  nb::class_<CooperativeMatrix>(module, "CooperativeMatrix")
      .def("fill", [](const CooperativeMatrix& matrix, nb::handle value) { matrix.fill(to_expr(value)); })
      .def("load", [](const CooperativeMatrix& matrix, const ArrayRef& array, nb::handle row, nb::handle column,
                      bool transposed) { matrix.load(array, to_index(row), to_index(column), transposed); })
      .def("store", [](const CooperativeMatrix& matrix, const ArrayRef& array, nb::handle row, nb::handle column,
                       bool transposed) { matrix.store(array, to_index(row), to_index(column), transposed); })
      .def("add_product", &CooperativeMatrix::add_product);
}

}  // namespace

void bind_simt(nb::module_& module) {
  bind_blocks(module);
  bind_groups(module);
  bind_copies(module);
  bind_matrices(module);
}

}  // namespace raddle::python
