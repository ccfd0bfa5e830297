// A soft body learns to crawl, by gradient descent through a material point simulation. The simulation is written as it
// would be with no gradient in mind: it updates its fields in place, and has no time axis.
#include <raddle/raddle.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>
#include <string>

namespace rd = raddle;
using Float = rd::Value<float>;
using Index = rd::Value<rd::ivec2>;
using Matrix = rd::Value<rd::mat2>;
using Vector = rd::Value<rd::vec2>;

namespace {

constexpr float cells = 40;  // In a unit of length.
constexpr int floor_cells = 3;
constexpr int length = 24;  // In particles, two to a cell.
constexpr int height = 8;
constexpr int muscles = 6;  // Upright, side by side.
constexpr float dt = 2e-3F;
constexpr float gravity = 4;
constexpr float stiffness = 10;
constexpr float viscosity = 0.03F;
constexpr float strength = 8;
constexpr float pace = 6 * std::numbers::pi_v<float>;
constexpr float grip = 20;

/// Calls `visit(node, weight, offset)` for the 3x3 nodes around a point. The offset is in cells.
template <class Visit>
void for_each_node(const Vector& point, const Visit& visit) {
  const Index first((point * cells) - 0.5F);
  const Vector at = (point * cells) - first;
  const std::array<Vector, 3> weights{0.5F * pow(1.5F - at, 2), 0.75F - pow(at - 1, 2), 0.5F * pow(at - 0.5F, 2)};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      visit(first + rd::ivec2{i, j}, weights.at(i).x() * weights.at(j).y(), rd::ivec2{i, j} - at);
    }
  }
}

Matrix stress_of(const Matrix& deformation, const Matrix& flow, const Float& effort) {
  const Matrix shear = 2 * matmul(deformation - polar_decompose(deformation).rotation, transpose(deformation));
  const Float volume = determinant(deformation);
  const Vector fibre = deformation.column(1);
  return (stiffness * (shear + (volume * (volume - 1) * rd::mat2{1, 0, 0, 1}))) +
         (viscosity * (flow + transpose(flow))) + (strength * effort * outer_product(fibre, fibre));
}

}  // namespace

int main() {
  constexpr auto gradient = rd::Derivative::gradient;
  const rd::Device device = rd::Device::best();
  const auto position = rd::Field<rd::vec2, 2>(device, {length, height}).with(gradient);
  const auto velocity = rd::Field<rd::vec2, 2>(device, {length, height}).with(gradient);
  const auto flow = rd::Field<rd::mat2, 2>(device, {length, height}).with(gradient);  // The velocity's gradient.
  const auto deformation = rd::Field<rd::mat2, 2>(device, {length, height}).with(gradient);
  const auto nodes = rd::Field<rd::vec3, 2>(device, {64, 16}).with(gradient);  // Momentum and mass, then velocity.
  const auto gait = rd::Field<rd::vec2>(device, {muscles}).with(gradient);     // How much of a cosine and of a sine.
  const auto loss = rd::Field<float, 0>(device).with(gradient);
  const rd::Field<rd::vec2> trend(device, {muscles});

  const rd::Kernel start(device, [&] {
    rd::parallel_for(position, [&](Index p) {
      position[p] = (rd::vec2{12, floor_cells} + (0.5F * p)) / cells;
      velocity[p] = 0;
      flow[p] = 0;
      deformation[p] = rd::mat2{1, 0, 0, 1};
    });
  });

  const rd::Kernel step(device, [&](Float time) {
    rd::parallel_for(nodes, [&](Index node) { nodes[node] = 0; });
    rd::parallel_for(position, [&](Index p) {
      deformation[p] += dt * matmul(flow[p], deformation[p]);
      const Float effort = tanh(dot(gait[p.x() * muscles / length], vdir(pace * time)));
      const Matrix affine = (flow[p] / cells) - (4 * dt * cells * stress_of(deformation[p], flow[p], effort));
      for_each_node(position[p], [&](const Index& node, const Float& weight, const Vector& offset) {
        nodes[node] += weight * rd::Value<rd::vec3>{velocity[p] + matmul(affine, offset), 1};
      });
    });
    rd::parallel_for(nodes, [&](Index node) {
      rd::Var speed = (nodes[node].swizzle<0, 1>() / (nodes[node].z() + 1e-6F)) - rd::vec2{0, dt * gravity};
      // Friction grows with the load. A floor that simply sticks would give the loss cliffs, not slopes.
      rd::if_((node.y() < floor_cells) & (speed.y() < 0), [&] { speed = {speed.x() * exp(grip * speed.y()), 0}; });
      nodes[node].swizzle<0, 1>() = speed;
    });
    rd::parallel_for(position, [&](Index p) {
      rd::Var<rd::vec2> speed;
      rd::Var<rd::mat2> spread;
      for_each_node(position[p], [&](const Index& node, const Float& weight, const Vector& offset) {
        const Vector share = weight * nodes[node].swizzle<0, 1>();
        speed += share;
        spread += 4 * cells * outer_product(share, offset);
      });
      velocity[p] = speed;
      flow[p] = spread;
      position[p] = clamp(position[p] + (dt * speed), 1 / cells, rd::vec2{62 / cells, 14 / cells});
    });
  });

  const rd::Kernel measure(
      device, [&] { rd::parallel_for(position, [&](Index p) { loss() -= position[p].x() / (length * height); }); });

  const rd::Kernel descend(device, [&] {
    rd::Var<float> square;
    rd::parallel_for(gait, [&](rd::Value<int> muscle) { square += norm_sqr(gait.grad()[muscle]); });
    rd::parallel_for(gait, [&](rd::Value<int> muscle) {
      trend[muscle] = (0.8F * trend[muscle]) - (0.04F * gait.grad()[muscle] / sqrt(square));
      gait[muscle] += trend[muscle];
    });
  });

  const auto crawl = [&] {
    start();
    for (int tick = 0; tick < 600; ++tick) step(static_cast<float>(tick) * dt);
    measure();
  };
  rd::Kernel(device,
             [&] { rd::parallel_for(gait, [&](rd::Value<int> muscle) { gait[muscle] = vdir(muscle) / 2; }); })();
  for (int lesson = 0; lesson < 15; ++lesson) {
    rd::differentiate(loss, crawl, {.checkpointing = true});
    descend();
    std::cout << std::string(std::lround(100 * (1 + loss.get())), ' ') << "* " << loss.get() << '\n';
  }
  return loss.get() < -0.55 ? EXIT_SUCCESS : EXIT_FAILURE;
}
