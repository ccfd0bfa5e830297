// Tensors with a hand-written kernel among them. A small network learns how hard to throw a ball so that it lands on a
// target, from gradients that pass through a simulation of the flight.
#include <raddle/raddle.h>
#include <raddle/tensor/layers.h>
#include <raddle/tensor/optimisers.h>

#include <cstdlib>
#include <iostream>

namespace rd = raddle;
namespace rt = raddle::tensor;

int main() {
  const rd::Device device = rd::Device::best();

  // Where each ball is after a second of gravity and drag.
  const rd::Kernel fly(device, [](rd::Array<rd::vec2> throws, rd::Array<rd::vec2> landings) {
    constexpr int steps = 50;
    constexpr float dt = 1.0F / steps;
    rd::parallel_for(throws.size(), [&](rd::Value<int> ball) {
      rd::Var<rd::vec2> velocity = throws[ball];
      rd::Var<rd::vec2> position = rd::vec2{0, 0};
      rd::for_(steps, [&](rd::Value<int> /*step*/) {
        velocity += dt * (rd::vec2{0, -2} - (0.5F * norm(velocity) * velocity));
        position += dt * velocity;
      });
      landings[ball] = position;
    });
  });

  const auto miss = [&](const rt::Tensors& weights) {
    const rd::Tensor targets = (rt::rand(device, {128, 2}) * 2) - 1;
    const rd::Tensor hidden = rt::gelu(rt::linear(targets, weights[0], weights[1]));
    const rd::Tensor throws = rt::linear(hidden, weights[2], weights[3]);
    // The 1 says that the last axis makes a vector.
    const rt::Tensors landings = rt::apply_kernels([&](const auto& arrays) { fly(arrays[0], arrays[1]); },
                                                   {{throws, 1}}, {{rt::full(device, throws.shape(), 0.0), 1}});
    return rt::mse_loss(landings[0], targets);
  };

  const rt::Tensors weights{rt::randn(device, {32, 2}), rt::randn(device, {32}), rt::randn(device, {2, 32}) * 0.1,
                            rt::full(device, {2}, 0.0)};
  rt::Adam optimiser(weights, {.learning_rate = 0.02});
  const long double before = miss(weights).item().real;
  for (int step = 0; step < 300; ++step) optimiser.minimise(miss);
  const long double after = miss(weights).item().real;
  std::cout << "the mean squared miss fell from " << before << " to " << after << ", on the " << device.name() << '\n';
  return after < 1e-3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
