// A cloud of stars falls in on itself. Every star pulls on every other, and the energy should stay what it was.
#include <raddle/raddle.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <tuple>

namespace rd = raddle;
using Index = rd::Value<int>;
using Vectors = rd::Array<rd::vec3>;

int main() {
  constexpr int stars = 2048;
  constexpr float mass = 1.F / stars;
  constexpr float softening = 0.01F;

  const rd::Kernel scatter = [](Vectors x) { rd::parallel_for(x, [&](Index i) { x[i] = rd::randn<rd::vec3>(); }); };

  // Leapfrog. Each loop ends before the next begins.
  const rd::Kernel advance = [&](Vectors x, Vectors v, rd::Value<float> dt) {
    const auto drift = [&] { rd::parallel_for(x, [&](Index i) { x[i] += dt / 2 * v[i]; }); };
    drift();
    rd::parallel_for(x, [&](Index i) {
      rd::Var<rd::vec3> pull;
      rd::for_(x, [&](Index j) {
        const rd::Value apart = x[j] - x[i];
        pull += apart * pow(norm_inv(apart, softening), 3);
      });
      v[i] += dt * mass * pull;
    });
    drift();
  };

  // Adding to a variable from outside the loop is a reduction.
  const rd::Kernel energy = [&](Vectors x, Vectors v) {
    rd::Var kinetic = 0.0;
    rd::Var potential = 0.0;
    rd::parallel_for(x, [&](Index i) {
      kinetic += mass * norm_sqr(v[i]) / 2;
      rd::for_(i, [&](Index j) { potential -= mass * mass * norm_inv(x[j] - x[i], softening); });
    });
    return std::tuple{kinetic, kinetic + potential};
  };

  const rd::Device device = rd::Device::best();
  const rd::Field<rd::vec3> positions(device, {stars});
  const rd::Field<rd::vec3> velocities(device, {stars});
  scatter(positions);

  const double initial = std::get<1>(energy(positions, velocities));
  for (int time = 1; time <= 4; ++time) {
    for (int step = 0; step < 50; ++step) advance(positions, velocities, 0.02F);
    const auto [kinetic, total] = energy(positions, velocities);
    std::cout << "t = " << time << ": kinetic energy " << kinetic << ", total " << total << '\n';
    if (kinetic <= 0 || !(std::abs((total / initial) - 1) < 0.01)) return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
