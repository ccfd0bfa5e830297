// The user's own kernels as a step of a tensor's graph. They run under a tape, whose backward pass is that step's rule.
#include <fmt/core.h>

#include <algorithm>

#include "raddle/driver/tape.h"
#include "tensor/trail.h"

namespace raddle::tensor {
namespace {

View array_with(const KernelArgument& argument) {
  const auto& [tensor, element_rank] = argument;
  const Sizes& shape = tensor.shape();
  const auto element = shape.end() - std::clamp(element_rank, 0, tensor.rank());
  const auto is_side = [](std::int64_t extent) { return extent > 0 && extent <= INT16_MAX; };
  if (element_rank < 0 || element_rank > (tensor.type().is_complex ? 0 : std::min(2, tensor.rank())) ||
      !std::all_of(element, shape.end(), is_side)) {
    reject(fmt::format("{} cannot be an array of elements with {} axes", describe(tensor), element_rank));
  }
  ValueType type = tensor.type().value_type();
  if (element_rank == 1) type.shape = Shape::vector(static_cast<int>(element[0]));
  if (element_rank == 2) type.shape = Shape::matrix(static_cast<int>(element[0]), static_cast<int>(element[1]));
  View array = View::allocate(tensor.device(), type, Sizes(shape.begin(), element));
  Tensor(array).assign(stop_gradient(tensor));
  return array;
}

/// The gradients, which know that they cannot be differentiated in their turn.
std::vector<Gradient> last_derivatives(std::vector<Gradient> gradients, const Tensors& sources) {
  const auto refuse = [](const std::vector<Gradient>& /*seeds*/, const Tensors& /*outputs*/) -> std::vector<Gradient> {
    reject("a second derivative of tensors cannot pass through kernels");
  };
  for (Gradient& gradient : gradients) {
    if (gradient) gradient = with_rule({*gradient}, sources, refuse).front();
  }
  return gradients;
}

}  // namespace

Tensors apply_kernels(const std::function<void(const std::vector<View>&)>& steps,
                      const std::vector<KernelArgument>& inputs, const std::vector<KernelArgument>& outputs) {
  if (outputs.empty()) reject("kernels need a tensor for their output");
  const Device device = outputs.front().tensor.device();
  Tensors arguments;
  std::vector<View> arrays;
  for (const auto* group : {&inputs, &outputs}) {
    for (const KernelArgument& argument : *group) {
      check_same_device(argument.tensor.device(), device);
      arguments.push_back(snapshot(argument.tensor));
      arrays.push_back(array_with(argument));
    }
  }
  const std::size_t first_output = inputs.size();
  const auto results = [&] {
    Tensors values;
    for (const View& array : std::span(arrays).subspan(first_output)) values.push_back(snapshot(Tensor(array)));
    return values;
  };
  if (std::ranges::none_of(arguments, is_tracked)) {
    steps(arrays);
    return results();
  }

  for (std::size_t number = 0; number < arrays.size(); ++number) {
    const bool is_wanted = number >= first_output || is_tracked(arguments[number]);
    if (is_wanted && is_float(arguments[number].type().scalar)) add_derivative(arrays[number], Derivative::gradient);
  }
  const auto tape = std::make_shared<Tape>(device, TapeOptions{.clear_gradients = false});
  steps(arrays);
  tape->stop();
  return with_rule(results(), arguments, [=](const std::vector<Gradient>& seeds, const Tensors& /*outputs*/) {
    const auto gradient_of = [&](std::size_t number) {
      return Tensor(derivative(arrays[number], Derivative::gradient));
    };
    // Fields that the kernels use on the way must start from zero too.
    clear_derivatives(device, Derivative::gradient);
    for (std::size_t number = first_output; const Gradient& seed : seeds) {
      if (seed) gradient_of(number).assign(stop_gradient(*seed));
      ++number;
    }
    tape->backward();
    std::vector<Gradient> gradients(arguments.size());
    for (std::size_t number = 0; number < arguments.size(); ++number) {
      if (is_tracked(arguments[number])) gradients[number] = copy(gradient_of(number));
    }
    return last_derivatives(std::move(gradients), arguments);
  });
}

}  // namespace raddle::tensor
