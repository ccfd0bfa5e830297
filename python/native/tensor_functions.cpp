// The functions of tensors. `raddle.tensor` gives most of them the array API's keywords.
#include <nanobind/stl/array.h>

#include "raddle/tensor/functions.h"
#include "tensor.h"

namespace raddle::python {
namespace {

using namespace tensor;
using OptionalType = std::optional<Type>;

void bind_unary(nb::module_& module, const char* name, Tensor (*function)(const Tensor&)) {
  module.def(name, [function](nb::handle x) { return function(to_tensor(x)); });
}

void bind_binary(nb::module_& module, const char* name, Tensor (*function)(const Operand&, const Operand&)) {
  module.def(name, [function](nb::handle a, nb::handle b) { return function(to_operand(a), to_operand(b)); });
}

void bind_elementwise(nb::module_& module) {
#define RADDLE_TENSOR_UNARY(name, ...) bind_unary(module, #name, tensor::name);
#define RADDLE_TENSOR_BINARY(name, ...) bind_binary(module, #name, tensor::name);
#include "raddle/tensor/operations.def"
  bind_unary(module, "copy", copy);
  bind_unary(module, "matrix_transpose", matrix_transpose);
  module.def("astype", astype);
  module.def("where", [](nb::handle condition, nb::handle a, nb::handle b) {
    return where(to_tensor(condition), to_operand(a), to_operand(b));
  });
  module.def("clip", [](const Tensor& x, const std::optional<nb::object>& low, const std::optional<nb::object>& high) {
    const auto bound = [](const auto& given) { return given ? std::optional(to_operand(*given)) : std::nullopt; };
    return clip(x, bound(low), bound(high));
  });
  module.def("promote", [](Type a, Type b) { return result_type(a, b); });
  module.def("promote_with_number", [](Type type, nb::handle number, Type default_float) {
    return result_type(type, to_number(number).kind, default_float.scalar);
  });
}

void bind_creation(nb::module_& module) {
  module.def("full", [](const Device& device, const Sizes& shape, nb::handle value, OptionalType type) {
    return full(device, shape, to_number(value), type);
  });
  module.def("arange", [](const Device& device, nb::handle start, nb::handle stop, nb::handle step, OptionalType type) {
    return arange(device, to_number(start), to_number(stop), to_number(step), type);
  });
  module.def("linspace", [](const Device& device, nb::handle start, nb::handle stop, std::int64_t count,
                            bool has_endpoint, OptionalType type) {
    return linspace(device, to_number(start), to_number(stop), count, has_endpoint, type);
  });
  module.def("eye", eye).def("tril", tril).def("triu", triu);
  module.def("rand", tensor::rand).def("randn", randn).def("randint", randint);
}

void bind_shapes(nb::module_& module) {
  module.def("reshape", reshape).def("permute_dims", permute_dims).def("moveaxis", moveaxis);
  module.def("expand_dims", expand_dims).def("squeeze", squeeze).def("flip", flip).def("as_strided", as_strided);
  module.def("broadcast_to", broadcast_to).def("broadcast_shapes", broadcast_shapes);
  module.def("pad",
             [](const Tensor& x, const Widths& widths, nb::handle value) { return pad(x, widths, to_number(value)); });
  module.def("concat", concat).def("stack", stack).def("tile", tile).def("roll", roll);
  module.def("repeat", [](const Tensor& x, std::int64_t count, int axis) { return repeat(x, count, axis); });
  module.def("repeat_each", [](const Tensor& x, const Tensor& counts, int axis) { return repeat(x, counts, axis); });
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
  module.def("cumulative_sum", cumulative_sum).def("cumulative_prod", cumulative_prod).def("diff", diff);
  module.def("matmul", matmul).def("tensordot", tensordot).def("vecdot", vecdot);
}

void bind_searches(nb::module_& module) {
  module.def("take", take).def("take_along_axis", take_along_axis);
  for (const auto& [name, scatters] : {std::pair{"scatter", &scatter}, {"scatter_add", &scatter_add}}) {
    module.def(name, [function = scatters](const Tensor& x, const Tensor& indices, nb::handle values, int axis) {
      return function(x, indices, to_operand(values), axis);
    });
  }
  module.def("sort", sort).def("argsort", argsort).def("isin", isin).def("nonzero", nonzero);
  module.def("searchsorted", [](const Tensor& sorted, nb::handle values, bool from_right) {
    return searchsorted(sorted, to_operand(values), from_right);
  });
  module.def("unique_all", [](const Tensor& x) {
    const auto [values, indices, inverse_indices, counts] = unique_all(x);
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
  module.def("realise", realise).def("release_memory", release_memory);
  module.def("statistics", [](const Device& device) {
    const auto [launches, schedules, allocations, spare_bytes] = statistics(device);
    return std::vector{launches, schedules, allocations, spare_bytes};
  });
}

}  // namespace raddle::python
