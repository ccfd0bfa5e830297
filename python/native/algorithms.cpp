#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <unordered_map>

#include "convert.h"
#include "raddle/algorithms/scan.h"
#include "raddle/algorithms/solvers.h"
#include "raddle/algorithms/sort.h"
#include "raddle/algorithms/sparse_matrix.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

using Progress = std::optional<std::function<void(int, double)>>;

template <class T>
nb::object to_numpy(std::vector<T>& items) {
  return nb::ndarray<nb::numpy, T>(items.data(), {items.size()}).cast(nb::rv_policy::copy);
}

/// `apply` is given `x` itself, or what `allocate` made, rather than their views.
bool solve_with_callbacks(Solver solver, nb::handle apply, nb::handle b, nb::handle x, double tolerance,
                          int max_iterations, const Progress& on_iteration, nb::handle allocate) {
  std::unordered_map<const View::State*, nb::object> owners;
  const auto view_of = [&](nb::handle owner) {
    auto view = nb::cast<View>(owner.attr("_view")());
    owners[&view.state()] = nb::borrow(owner);
    return view;
  };
  const SolverOptions options{.tolerance = tolerance,
                              .max_iterations = max_iterations,
                              .on_iteration = on_iteration.value_or(nullptr),
                              .allocate = [&] {
                                const nb::gil_scoped_acquire locked;
                                return view_of(allocate());
                              }};
  const auto multiply = [&](const View& in, const View& out) {
    const nb::gil_scoped_acquire locked;
    apply(owners.at(&in.state()), owners.at(&out.state()));
  };
  const View right_side = view_of(b);
  const View solution = view_of(x);
  const Unlocked unlocked;
  return solve(solver, multiply, right_side, solution, options).converged;
}

void bind_builder(nb::module_& module) {
  using Builder = SparseMatrixBuilder;
  nb::class_<Builder>(module, "SparseMatrixBuilder")
      .def(nb::init<const Device&, std::int64_t, std::int64_t, std::int64_t>())
      .def("storage", [](const Builder& builder) { return builder.storage(); })
      .def("triplets",
           [](const Builder& builder) {
             nb::list triplets;
             for (const auto& [row, column, value] : builder.triplets()) {
               triplets.append(nb::make_tuple(row, column, value));
             }
             return triplets;
           })
      .def("assemble", [](const Builder& builder) {
        CompressedRows rows = [&] {
          const Unlocked unlocked;
          return builder.assemble();
        }();
        return nb::make_tuple(to_numpy(rows.values), to_numpy(rows.columns), to_numpy(rows.row_starts));
      });

  nb::class_<Builder::Entry>(module, "SparseEntry")
      .def("__init__", [](Builder::Entry* self, const lang::ArrayRef& storage,
                          nb::handle index) { new (self) Builder::Entry(storage, to_indices(index)); })
      .def("atomic", [](const Builder::Entry& entry, int sign, nb::handle value) {
        entry.append(static_cast<Opcode>(sign), to_expr(value));
      });
}

}  // namespace

void bind_algorithms(nb::module_& module) {
  module.def("reduce_cells", [](const View& cells, int combiner) {
    std::vector<Bits> total;
    {
      const Unlocked unlocked;
      total = reduce_cells(cells, static_cast<Opcode>(combiner));
    }
    nb::list components;
    for (const Bits bits : total) components.append(from_bits(cells.element_type().scalar, bits));
    return components;
  });
  module.def(
      "scan",
      [](const View& to, const View& from, int combiner, bool is_exclusive) {
        scan(to, from, static_cast<Opcode>(combiner), is_exclusive ? Scan::exclusive : Scan::inclusive);
      },
      WithoutGil());
  module.def("compact", nb::overload_cast<const View&, const View&, const View&>(compact), WithoutGil());
  module.def("prefix_sum", [](const View& cells, std::int64_t count) { prefix_sum(cells, count); }, WithoutGil());
  module.def(
      "parallel_sort", [](const View& keys, const std::vector<View>& values) { parallel_sort(keys, values); },
      WithoutGil());
  nb::enum_<Solver>(module, "Solver")
      .value("conjugate_gradient", Solver::conjugate_gradient)
      .value("bicgstab", Solver::bicgstab);
  module.def("solve_iteratively", solve_with_callbacks);
  bind_builder(module);
}

}  // namespace raddle::python
