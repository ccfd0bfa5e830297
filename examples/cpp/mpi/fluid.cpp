// A lattice Boltzmann fluid, split over the ranks of an MPI job: `mpirun -n 4 fluid [cpu|cuda|vulkan]`. Taylor and
// Green's vortices keep their shape and decay at a known rate, and any number of ranks gives the very same cells.
#include <raddle/distributed/mpi.h>
#include <raddle/raddle.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>
#include <numbers>
#include <string_view>
#include <utility>
#include <vector>

namespace {

namespace rd = raddle;
using Index = rd::Value<int>;
using Real = rd::Value<float>;
using Corner = rd::Value<rd::ivec2>;
using Populations = rd::vec<float, 9>;
using Lattice = rd::Field<Populations, 2>;

constexpr int size = 96;
constexpr int steps = 400;
constexpr float viscosity = 0.05F;
constexpr float speed = 0.03F;
constexpr float wavenumber = 2 * std::numbers::pi_v<float> / size;
constexpr std::array<int, 9> east{0, 1, 0, -1, 0, 1, -1, -1, 1};
constexpr std::array<int, 9> north{0, 0, 1, 0, -1, 1, 1, -1, -1};

rd::Value<Populations> equilibrium(const Real& density, const Real& u, const Real& v) {
  rd::Var result = rd::Value(Populations{});
  for (int k = 0; k < 9; ++k) {
    const float weight = k == 0 ? 4.F / 9 : k < 5 ? 1.F / 9 : 1.F / 36;
    const Real along = 3 * ((u * east[k]) + (v * north[k]));
    result[k] = weight * density * (1 + along + (0.5F * along * along) - (1.5F * ((u * u) + (v * v))));
  }
  return result;
}

Real velocity(const rd::Value<Populations>& cell, const std::array<int, 9>& direction) {
  rd::Var momentum = Real(0.F);
  for (int k = 1; k < 9; ++k) momentum += cell[k] * direction[k];
  return momentum / sum(cell);
}

struct Outcome {
  float energy_left;
  /// On rank 0.
  std::vector<Populations> cells;
};

Outcome simulate(const rd::Ranks& ranks, const rd::Device& device) {
  const rd::Domain domain(ranks, {size, size}, {.periodic = {true}});
  Lattice cells = domain.field<Populations, 2>(device, {1}, rd::StructLayout::struct_of_arrays);
  Lattice spare = domain.field<Populations, 2>(device, {1}, rd::StructLayout::struct_of_arrays);
  const rd::Field<float, 2> energies = domain.field<float, 2>(device, {0});

  const rd::Kernel stir = [](const Lattice& to) {
    rd::parallel_for(to, [&](Index i, Index j) {
      const Real x = wavenumber * i;
      const Real y = wavenumber * j;
      const Real density = 1 - (0.75F * speed * speed * (cos(2 * x) + cos(2 * y)));
      to(i, j) = equilibrium(density, -speed * cos(x) * sin(y), speed * sin(x) * cos(y));
    });
  };
  const rd::Kernel stream_and_collide = [](const Lattice& from, const Lattice& to, const Corner& begin,
                                           const Corner& end) {
    rd::parallel_for(rd::grid({begin.x(), end.x()}, {begin.y(), end.y()}), [&](Index i, Index j) {
      rd::Var cell = rd::Value(Populations{});
      for (int k = 0; k < 9; ++k) cell[k] = from(i - east[k], j - north[k])[k];
      const rd::Value settled = equilibrium(sum(cell), velocity(cell, east), velocity(cell, north));
      to(i, j) = cell + ((settled - cell) * (1 / ((3 * viscosity) + 0.5F)));
    });
  };
  const rd::Kernel measure = [&](const Lattice& from) {
    rd::parallel_for(energies, [&](Index i, Index j) {
      const Real u = velocity(from(i, j), east);
      const Real v = velocity(from(i, j), north);
      energies(i, j) = 0.5F * ((u * u) + (v * v));
    });
  };
  const auto energy = [&] {
    measure(cells);
    return domain.reduce(energies);
  };

  stir(cells);
  const float start = energy();
  for (int step = 0; step < steps; ++step) {
    domain.overlap({cells}, [&](const rd::Box& box) {
      stream_and_collide(cells, spare, rd::corner<2>(box.begin), rd::corner<2>(box.end));
    });
    std::swap(cells, spare);
  }
  return {energy() / start, domain.gather(cells)};
}

}  // namespace

int main(int count, char** arguments) try {
  const std::map<std::string_view, rd::Arch> archs{
      {"cpu", rd::Arch::cpu}, {"cuda", rd::Arch::cuda}, {"vulkan", rd::Arch::vulkan}};
  const auto arch = archs.find(count > 1 ? arguments[1] : "cpu");
  if (arch == archs.end()) {
    std::cerr << "usage: fluid [cpu|cuda|vulkan]\n";
    return EXIT_FAILURE;
  }

  const rd::MpiSession session;
  const rd::Ranks ranks = rd::mpi_ranks();
  // Fast maths may round a cell differently at the end of a row, and the rows end where the blocks do.
  const rd::Device device(arch->second, {.fast_math = false, .threads = 1});
  const Outcome split = simulate(ranks, device);
  if (ranks.rank() != 0) return EXIT_SUCCESS;

  const bool is_same = split.cells == simulate(rd::Ranks(), device).cells;
  const double predicted = std::exp(-4 * viscosity * wavenumber * wavenumber * steps);
  std::cout << split.energy_left << " of the energy is left; Taylor and Green say " << predicted << '\n'
            << "the cells from " << ranks.size() << " ranks " << (is_same ? "equal" : "differ from")
            << " those from one\n";
  return is_same && std::abs(split.energy_left - predicted) < 0.01 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const rd::Error& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
