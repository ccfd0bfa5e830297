// The functions of tensors. `raddle.tensor` gives most of them the array API's keywords.
#include <nanobind/stl/array.h>

#include "raddle/tensor/functions.h"
#include "tensor.h"

namespace raddle::python {
namespace {

using namespace tensor;

void bind_elementwise(nb::module_& module) {
#define RADDLE_TENSOR_UNARY(name, ...) module.def(#name, checked(tensor::name));
#define RADDLE_TENSOR_BINARY(name, ...) module.def(#name, checked(tensor::name));
#include "raddle/tensor/operations.def"
  module.def("copy", checked(copy)).def("to_device", checked(to_device));
  module.def("astype", checked(astype)).def("where", checked(where));
  const auto clip_to_bounds = [](nb::handle x, nb::handle low, nb::handle high) {
    const auto bound = [](nb::handle given) {
      return given.is_none() ? std::nullopt : std::optional(to_operand(given));
    };
    return clip(to_tensor(x), bound(low), bound(high));
  };
  module.def("clip", clip_to_bounds, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("promote", [](Type a, Type b) { return result_type(a, b); });
  module.def("promote_with_number", [](Type type, nb::handle number, Type default_float) {
    return result_type(type, to_number(number).kind, default_float.scalar);
  });
}

void bind_creation(nb::module_& module) {
  module.def("full", checked(full)).def("arange", checked(arange)).def("linspace", checked(linspace));
  module.def("eye", eye).def("tril", checked(tril)).def("triu", checked(triu));
  module.def("rand", tensor::rand).def("randn", randn).def("randint", randint);
}

void bind_shapes(nb::module_& module) {
  module.def("reshape", checked(reshape)).def("permute_dims", checked(permute_dims));
  module.def("matrix_transpose", checked(matrix_transpose)).def("moveaxis", checked(moveaxis));
  module.def("expand_dims", checked(expand_dims)).def("squeeze", checked(squeeze)).def("flip", checked(flip));
  module.def("as_strided", checked(as_strided)).def("pad", checked(pad));
  module.def("broadcast_to", checked(broadcast_to)).def("broadcast_shapes", broadcast_shapes);
  module.def("concat", checked(concat)).def("stack", checked(stack));
  module.def("tile", checked(tile)).def("roll", checked(roll));
  module.def("repeat", [](nb::handle x, std::int64_t count, int axis) { return repeat(to_tensor(x), count, axis); });
  module.def("repeat_each",
             [](nb::handle x, const Tensor& counts, int axis) { return repeat(to_tensor(x), counts, axis); });
}

template <class... Extra>
void bind_reduction(nb::module_& module, const char* name, Tensor (*function)(const Tensor&, const Over&, Extra...)) {
  module.def(name, [function](nb::handle x, std::optional<Axes> axes, bool keep, Extra... extra) {
    return function(to_tensor(x), {std::move(axes), keep}, extra...);
  });
}

void bind_reductions(nb::module_& module) {
  bind_reduction(module, "sum", sum);
  bind_reduction(module, "prod", prod);
  bind_reduction(module, "max", max);
  bind_reduction(module, "min", min);
  bind_reduction(module, "any", any);
  bind_reduction(module, "all", all);
  bind_reduction(module, "count_nonzero", count_nonzero);
  bind_reduction(module, "mean", mean);
  bind_reduction(module, "variance", variance);
  bind_reduction(module, "standard_deviation", standard_deviation);
  bind_reduction(module, "argmax", argmax);
  bind_reduction(module, "argmin", argmin);
  module.def("cumulative_sum", checked(cumulative_sum)).def("cumulative_prod", checked(cumulative_prod));
  module.def("diff", checked(diff)).def("matmul", checked(matmul));
  module.def("tensordot", checked(tensordot)).def("vecdot", checked(vecdot));
}

void bind_searches(nb::module_& module) {
  module.def("take", checked(take)).def("take_along_axis", checked(take_along_axis));
  module.def("scatter", checked(scatter)).def("scatter_add", checked(scatter_add));
  module.def("sort", checked(sort)).def("argsort", checked(argsort)).def("searchsorted", checked(searchsorted));
  module.def("isin", checked(isin)).def("nonzero", checked(nonzero));
  module.def("unique_all", [](nb::handle x) {
    const auto [values, indices, inverse_indices, counts] = unique_all(to_tensor(x));
    return std::vector{values, indices, inverse_indices, counts};
  });
}

}  // namespace

void bind_tensor_functions(nb::module_& module) {
  bind_elementwise(module);
  bind_creation(module);
  bind_shapes(module);
  bind_reductions(module);
  bind_searches(module);
  module.def("realise", checked(realise)).def("release_memory", release_memory);
  module.def("statistics", [](const Device& device) {
    const auto [launches, schedules, allocations, spare_bytes] = statistics(device);
    return std::vector{launches, schedules, allocations, spare_bytes};
  });
}

}  // namespace raddle::python
