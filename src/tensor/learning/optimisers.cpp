#include "raddle/tensor/optimisers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "driver/view_state.h"
#include "tensor/trail.h"

namespace raddle::tensor {
namespace {

constexpr const char* steps_name = "optimiser.steps";
std::string moment_name(std::size_t number) { return fmt::format("optimiser.moment.{}", number); }

void check_setting(std::string_view name, double value, double limit = HUGE_VAL) {
  if (value >= 0 && value < limit) return;
  reject(fmt::format("{} must be at least 0 and less than {}, not {}", name, limit, value));
}

[[noreturn]] void reject_repeat(const Tensor& parameter) {
  reject(fmt::format("elements of {} are among the parameters twice", describe(parameter)));
}

/// In order. The parameter shares its memory with kernels.
std::vector<runtime::Address> addresses_of(const Tensor& parameter) {
  const Variable& variable = Graph::variable(parameter);
  const runtime::Address start = variable.node()->cells.state().address;
  std::vector<runtime::Address> addresses;
  for (const std::int64_t number : Graph::numbers_of(parameter).to_vector<std::int64_t>()) {
    if (number >= 0) addresses.push_back(start + (number * variable.type.bytes()));
  }
  std::ranges::sort(addresses);
  return addresses;
}

/// Tensors that were made apart may still lie in one field.
void check_disjoint_in_memory(Tensors parameters) {
  std::erase_if(parameters, [](const Tensor& parameter) { return !Graph::variable(parameter).is_shared; });
  for (std::size_t later = 0; later < parameters.size(); ++later) {
    const Variable& variable = Graph::variable(parameters[later]);
    for (const Tensor& earlier : std::span(parameters).first(later)) {
      const Variable& other = Graph::variable(earlier);
      if (&other == &variable || !driver::may_overlap(other.node()->cells.state(), variable.node()->cells.state()))
        continue;
      std::vector<runtime::Address> common;
      std::ranges::set_intersection(addresses_of(earlier), addresses_of(parameters[later]), std::back_inserter(common));
      if (!common.empty()) reject_repeat(parameters[later]);
    }
  }
}

/// An element that two parameters share would keep only the later one's update.
void check_disjoint(const Tensors& parameters) {
  std::map<const Variable*, int> views;
  for (const Tensor& parameter : parameters) ++views[&Graph::variable(parameter)];
  std::map<const Variable*, std::vector<bool>> taken;
  for (const Tensor& parameter : parameters) {
    const Variable& variable = Graph::variable(parameter);
    if (views[&variable] == 1) continue;
    std::vector<bool>& is_taken = taken.try_emplace(&variable, variable.size).first->second;
    for (const std::int64_t number : Graph::numbers_of(parameter).to_vector<std::int64_t>()) {
      if (number < 0) continue;
      if (is_taken[number]) reject_repeat(parameter);
      is_taken[number] = true;
    }
  }
  check_disjoint_in_memory(parameters);
}

Tensor decayed(const Tensor& gradient, const Tensor& parameter, double weight_decay) {
  return weight_decay > 0 ? gradient + (parameter * weight_decay) : gradient;
}

}  // namespace

Optimiser::Optimiser(Tensors parameters, double learning_rate, int moments) : parameters_(std::move(parameters)) {
  set_learning_rate(learning_rate);
  if (parameters_.empty()) reject("an optimiser needs a parameter");
  check_disjoint(parameters_);
  for (const Tensor& parameter : parameters_) {
    if (!is_float(parameter.type().scalar) || parameter.type().is_complex) {
      reject(fmt::format("a parameter must hold real floats, but is {}", describe(parameter)), ErrorKind::type);
    }
    for (int count = 0; count < moments; ++count) {
      moments_.push_back(full(parameter.device(), parameter.shape(), 0, widened(parameter.type())));
    }
  }
  // Or the first step would have a graph of its own to compile.
  realise(parameters_);
  realise(moments_);
}

void Optimiser::set_learning_rate(double rate) {
  check_setting("the learning rate", rate);
  learning_rate_ = rate;
}

Tensor Optimiser::minimise(const Objective& objective) {
  auto [value, gradients] = value_and_grad(objective, parameters_);
  advance(std::move(gradients), {value});
  return value;
}

void Optimiser::advance(Tensors gradients, const Tensors& others) {
  if (gradients.size() != parameters_.size()) {
    reject(fmt::format("there are {} gradients for {} parameters", gradients.size(), parameters_.size()));
  }
  const std::size_t each = moments_.size() / parameters_.size();
  Tensors moments = moments_;
  Tensors values;
  for (std::size_t number = 0; number < parameters_.size(); ++number) {
    const Tensor& parameter = parameters_[number];
    if (gradients[number].shape() != parameter.shape()) {
      reject(fmt::format("a gradient of shape {} does not match a parameter of shape {}",
                         to_string(gradients[number].shape()), to_string(parameter.shape())));
    }
    const Type wide = widened(parameter.type());
    const Tensor value =
        next(astype(parameter, wide), astype(gradients[number], wide), std::span(moments).subspan(number * each, each));
    values.push_back(astype(value, parameter.type()));
  }
  // A gradient that nothing holds is never stored: its product has the update for an epilogue.
  gradients.clear();
  Tensors results = others;
  results.insert(results.end(), values.begin(), values.end());
  results.insert(results.end(), moments.begin(), moments.end());
  realise(results);
  for (std::size_t number = 0; number < values.size(); ++number) parameters_[number].assign(values[number]);
  moments_ = std::move(moments);
  ++steps_;
}

NamedTensors Optimiser::state() const {
  NamedTensors state{{steps_name, full(parameters_.front().device(), {}, steps_)}};
  for (std::size_t number = 0; number < moments_.size(); ++number) {
    state.emplace(moment_name(number), copy(moments_[number]));
  }
  return state;
}

void Optimiser::restore(const NamedTensors& state) {
  for (const auto& [name, own] : this->state()) {
    const auto found = state.find(name);
    if (found == state.end() || found->second.shape() != own.shape() || found->second.type() != own.type()) {
      reject(fmt::format("this optimiser's state needs '{}', {}", name, describe(own)));
    }
    check_same_device(found->second.device(), own.device());
  }
  if (state.contains(moment_name(moments_.size()))) reject("the state has more moments than this optimiser");
  const auto steps = static_cast<std::int64_t>(state.at(steps_name).item().real);
  if (steps < 0 || steps == INT64_MAX) reject(fmt::format("an optimiser cannot have taken {} steps", steps));
  for (std::size_t number = 0; number < moments_.size(); ++number)
    moments_[number] = copy(state.at(moment_name(number)));
  steps_ = steps;
}

Sgd::Sgd(Tensors parameters, const SgdOptions& options)
    : Optimiser(std::move(parameters), options.learning_rate, options.momentum > 0 ? 1 : 0), options_(options) {
  check_setting("momentum", options.momentum);
  check_setting("weight decay", options.weight_decay);
}

Tensor Sgd::next(const Tensor& parameter, const Tensor& gradient, std::span<Tensor> moments) const {
  Tensor direction = decayed(gradient, parameter, options_.weight_decay);
  for (Tensor& velocity : moments) {
    velocity = (velocity * options_.momentum) + direction;
    direction = options_.nesterov ? direction + (velocity * options_.momentum) : velocity;
  }
  return parameter - (direction * learning_rate());
}

Adam::Adam(Tensors parameters, const AdamOptions& options)
    : Optimiser(std::move(parameters), options.learning_rate, 2), options_(options) {
  check_setting("beta1", options.beta1, 1);
  check_setting("beta2", options.beta2, 1);
  check_setting("epsilon", options.epsilon);
  check_setting("weight decay", options.weight_decay);
}

Tensor Adam::next(const Tensor& parameter, const Tensor& gradient, std::span<Tensor> moments) const {
  const Tensor slope = options_.decoupled ? gradient : decayed(gradient, parameter, options_.weight_decay);
  const Tensor& average = moments[0] = (moments[0] * options_.beta1) + (slope * (1 - options_.beta1));
  const Tensor& power = moments[1] = (moments[1] * options_.beta2) + (square(slope) * (1 - options_.beta2));
  // The moments start at zero, so at first they are too small by this.
  const auto filled = [&](double beta) { return 1 - std::pow(beta, static_cast<double>(steps() + 1)); };
  const Tensor spread = (sqrt(power) * (1 / std::sqrt(filled(options_.beta2)))) + options_.epsilon;
  const Tensor start = options_.decoupled ? parameter * (1 - (learning_rate() * options_.weight_decay)) : parameter;
  return start - (average / spread * (learning_rate() / filled(options_.beta1)));
}

}  // namespace raddle::tensor
