// The smallest useful kernel: throws darts at a square, and counts those within its quarter circle.
#include <raddle/raddle.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>

namespace rd = raddle;

int main() {
  const rd::Device device = rd::Device::best();

  const rd::Kernel estimate_pi(device, [](rd::Value<int> darts) {
    rd::Var hits = 0;
    rd::parallel_for(darts, [&](rd::Value<int> /*dart*/) { hits += norm_sqr(rd::random<rd::vec2>()) < 1; });
    return 4.0 * hits / darts;
  });

  const double pi = estimate_pi(50'000'000);
  std::cout << "pi is about " << pi << ", says the " << device.name() << '\n';
  return std::abs(pi - std::numbers::pi) < 2e-3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
