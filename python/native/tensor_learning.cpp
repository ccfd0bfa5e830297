// Gradients, layers, optimisers and files of tensors.
#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "raddle/tensor/layers.h"
#include "raddle/tensor/optimisers.h"
#include "tensor.h"

namespace raddle::python {
namespace {

using namespace tensor;
using namespace nb::literals;
using OptionalTensor = std::optional<Tensor>;

Objective to_objective(const nb::callable& function) {
  return [&](const Tensors& inputs) { return Tensor(to_tensor(function(nb::cast(inputs, nb::rv_policy::copy)))); };
}

void bind_gradients(nb::module_& module) {
  module.def("value_and_grad", [](const nb::callable& function, const Tensors& inputs) {
    auto [value, gradients] = value_and_grad(to_objective(function), inputs);
    return std::pair(std::move(value), std::move(gradients));
  });
  module.def("is_tracked", is_tracked).def("stop_gradient", checked(stop_gradient));
  module.def("custom_gradient", [](nb::handle value, const std::vector<std::pair<Tensor, nb::callable>>& pairs) {
    std::vector<Dependence> dependences;
    dependences.reserve(pairs.size());
    for (const auto& [input, function] : pairs) {
      dependences.push_back({input, [call = function](const Tensor& seed, const Tensor& result) {
                               return Tensor(to_tensor(call(Tensor(seed), Tensor(result))));
                             }});
    }
    return custom_gradient(to_tensor(value), std::move(dependences));
  });
  using Arguments = std::vector<std::pair<Tensor, int>>;
  module.def("apply_kernels", [](const nb::callable& steps, const Arguments& inputs, const Arguments& outputs) {
    const auto converted = [](const Arguments& given) {
      std::vector<KernelArgument> arguments;
      for (const auto& [tensor, element_rank] : given) arguments.emplace_back(tensor, element_rank);
      return arguments;
    };
    return apply_kernels([&](const std::vector<View>& arrays) { steps(nb::cast(arrays, nb::rv_policy::copy)); },
                         converted(inputs), converted(outputs));
  });
}

void bind_layers(nb::module_& module) {
  module.def("relu", checked(relu), "x"_a).def("sigmoid", checked(sigmoid), "x"_a).def("silu", checked(silu), "x"_a);
  module.def("softplus", checked(softplus), "x"_a).def("elu", checked(elu), "x"_a, "alpha"_a = 1.0);
  module.def("leaky_relu", checked(leaky_relu), "x"_a, "negative_slope"_a = 0.01);
  module.def("gelu", checked(gelu)).def("gelu_tanh", checked(gelu_tanh));
  module.def("softmax", checked(softmax), "x"_a, "axis"_a = -1)
      .def("log_softmax", checked(log_softmax), "x"_a, "axis"_a = -1);
  module.def("logsumexp", [](nb::handle x, std::optional<Axes> axes, bool keep) {
    return logsumexp(to_tensor(x), {std::move(axes), keep});
  });
  module.def("layer_norm", checked(layer_norm), "x"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5);
  module.def("rms_norm", checked(rms_norm), "x"_a, "weight"_a = nb::none(), "eps"_a = 1e-5);
  module.def("linear", checked(linear), "x"_a, "weight"_a, "bias"_a = nb::none());
  module.def("embedding", checked(embedding), "indices"_a, "table"_a)
      .def("dropout", checked(dropout), "x"_a, "p"_a = 0.5);
  module.def("conv", [](nb::handle x, nb::handle weight, const OptionalTensor& bias, const Sizes& stride,
                        const Sizes& padding, const Sizes& dilation, std::int64_t groups) {
    return conv(to_tensor(x), to_tensor(weight), bias, {stride, padding, dilation}, groups);
  });
  for (const auto& [name, pool] : {std::pair{"max_pool", &max_pool}, {"avg_pool", &avg_pool}}) {
    module.def(name, [function = pool](nb::handle x, const Sizes& window, const Sizes& stride, const Sizes& padding,
                                       const Sizes& dilation) {
      return function(to_tensor(x), window, {stride, padding, dilation});
    });
  }
}

Reduction to_reduction(std::string_view name) {
  if (name == "mean") return Reduction::mean;
  if (name == "sum") return Reduction::sum;
  if (name == "none") return Reduction::none;
  throw Error(ErrorKind::argument, fmt::format("reduction must be 'mean', 'sum' or 'none', but is '{}'", name));
}

void bind_losses(nb::module_& module) {
  const auto bind = [&](const char* name, auto unchecked) {
    const auto function = [loss = checked(unchecked)](nb::handle prediction, nb::handle target,
                                                      std::string_view reduction) {
      return loss(prediction, target, to_reduction(reduction));
    };
    module.def(name, function, "prediction"_a, "target"_a, nb::kw_only(), "reduction"_a = "mean");
  };
  bind("mse_loss", mse_loss);
  bind("l1_loss", l1_loss);
  bind("cross_entropy", cross_entropy);
  bind("binary_cross_entropy", binary_cross_entropy);
  bind("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits);
  const auto huber = [](nb::handle prediction, nb::handle target, double delta, std::string_view reduction) {
    return huber_loss(to_tensor(prediction), to_tensor(target), delta, to_reduction(reduction));
  };
  module.def("huber_loss", huber, "prediction"_a, "target"_a, nb::kw_only(), "delta"_a = 1.0, "reduction"_a = "mean");
}

void bind_optimisers(nb::module_& module) {
  nb::class_<Optimiser>(module, "Optimiser")
      .def("step", &Optimiser::step)
      .def("minimise", [](Optimiser& self, const nb::callable& loss) { return self.minimise(to_objective(loss)); })
      .def_prop_rw("learning_rate", &Optimiser::learning_rate, &Optimiser::set_learning_rate)
      .def_prop_ro("steps", &Optimiser::steps)
      .def("state", &Optimiser::state)
      .def("restore", &Optimiser::restore);
  module.def("sgd", [](Tensors parameters, double rate, double momentum, double decay, bool nesterov) -> Optimiser* {
    return new Sgd(std::move(parameters), {rate, momentum, decay, nesterov});
  });
  module.def("adam",
             [](Tensors parameters, double rate, double beta1, double beta2, double epsilon, double decay,
                bool decoupled) -> Optimiser* {
               return new Adam(std::move(parameters), {rate, beta1, beta2, epsilon, decay, decoupled});
             });
}

void bind_files(nb::module_& module) {
  using Path = std::filesystem::path;
  module.def("save", [](const Path& path, const NamedTensors& tensors, const Metadata& metadata) {
    save(path, tensors, metadata);
  });
  module.def("load", [](const Device& device, const Path& path) { return load(device, path); });
  module.def("load_metadata", [](const Path& path) { return load_metadata(path); });
}

}  // namespace

void bind_learning() {
  auto module = nb::borrow<nb::module_>(PyImport_AddModule("raddle.tensor._learning"));
  bind_gradients(module);
  bind_layers(module);
  bind_losses(module);
  bind_optimisers(module);
  bind_files(module);
}

}  // namespace raddle::python
