// Heat leaves a square plate whose edges are held at zero. A sine wave keeps its shape and decays at a known rate.
#include <raddle/raddle.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>

namespace rd = raddle;
using Index = rd::Value<int>;
using Plate = rd::Field<float, 2>;

int main() {
  constexpr int n = 255;
  constexpr int steps = 4000;
  constexpr float rate = 0.2F;
  constexpr float wavenumber = std::numbers::pi_v<float> / (n + 1);

  // Indices run from -1 to n, so the stencil finds a border of zeros and needs no tests.
  const rd::Device device = rd::Device::best();
  const Plate even(device, {n + 2, n + 2}, {-1, -1});
  const Plate odd(device, {n + 2, n + 2}, {-1, -1});

  // A kernel can capture its fields...
  const rd::Kernel warm(device, [&] {
    rd::parallel_for(rd::grid(n, n), [&](rd::Value<rd::ivec2> cell) {
      const rd::Value wave = sin(wavenumber * (cell + 1));
      even[cell] = wave.x() * wave.y();
    });
  });

  // ...or take them. These two have one layout, so both directions share the machine code.
  const rd::Kernel diffuse = [&](const Plate& from, const Plate& to) {
    rd::parallel_for(rd::grid(n, n), [&](Index i, Index j) {
      const rd::Value around = from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1);
      to(i, j) = from(i, j) + (rate * (around - (4 * from(i, j))));
    });
  };

  warm();
  for (int step = 0; step < steps; step += 2) {
    diffuse(even, odd);
    diffuse(odd, even);
  }

  const double centre = even.get({n / 2, n / 2});
  const double predicted = std::exp(-2 * rate * wavenumber * wavenumber * steps);
  std::cout << "the centre has cooled to " << centre << "; Fourier says " << predicted << '\n';
  return std::abs(centre - predicted) < 1e-3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
