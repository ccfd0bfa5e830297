// The manual's C++ examples, as they are printed, among the names that they take for granted.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "raddle/embed/mesh.h"
#include "raddle/raddle.h"
#include "raddle/tensor/functions.h"
#include "raddle/tensor/layers.h"
#include "raddle/tensor/optimisers.h"

#ifdef RADDLE_HAS_MPI
#include "raddle/distributed/mpi.h"
#endif

namespace rd = raddle;

namespace manual {

using Int = rd::Value<int>;
using testing::Each;
using testing::ElementsAre;

constexpr int n = 32;

class Manual : public testing::Test {
 protected:
  std::string printed;
  rd::Device device{rd::Arch::cpu,
                    {.on_print = [this](std::string_view text) { printed += text; }, .cache = {.enabled = false}}};
};

TEST_F(Manual, FirstSteps) {
#include "cpp_1.inc"
  EXPECT_FLOAT_EQ(velocities.get({0})[1], -9.8e-3F);
}

TEST_F(Manual, Kernels) {
#include "kernels_1.inc"
  std::vector<float> cells{1, 2, 3};
  EXPECT_EQ(count_above.on(device)(cells, 1.5F), 2);
}

TEST_F(Manual, Recursion) {
#include "kernels_2.inc"
  EXPECT_EQ(rd::Kernel(device, [&](const Int& a, const Int& b) { return gcd(a, b); })(12, 18), 6);
}

TEST_F(Manual, Printing) {
  const rd::Field<float> x(device, {2});
  rd::Kernel(device, [&](const Int& i, const Int& mass) {
#include "kernels_3.inc"
  })(1, 1);
  EXPECT_EQ(printed, "cell 1 holds 0.000\n");
}

TEST_F(Manual, ExternalCode) {
#include "kernels_4.inc"
  std::vector<double> x{2.25};
  std::vector<double> whole{0};
  split.on(device)(x, whole);
  EXPECT_THAT((std::array{x[0], whole[0]}), ElementsAre(0.25, 2));
}

#include "data_1.inc"
#include "data_2.inc"

TEST_F(Manual, Structs) {
  const rd::Field<Particle> particles(device, {1});
  shift(particles, Particle{{1, 2}, 3});
  EXPECT_EQ(particles.get({0}).mass, 3);
}

TEST_F(Manual, Packs) {
  const rd::Field<rd::vec3> positions(device, {1});
  const rd::Field<float> masses(device, {1});
#include "data_3.inc"
  EXPECT_EQ(positions.get({0})[0], 0.01F);
}

TEST_F(Manual, OtherMemory) {
  std::vector<float> cells(std::size_t{3} * n);
  void* const pointer = cells.data();
  void* const stream = nullptr;
  const rd::Kernel advance = [](const rd::Array<rd::vec3>& x, const rd::Value<float>& dt) { x[1] += dt; };
#include "interop_1.inc"
  EXPECT_EQ(cells[3], 0.01F);
}

TEST_F(Manual, Gradients) {
  const auto x = rd::Field<rd::vec2>(device, {n}).with(rd::Derivative::gradient);
  const rd::Kernel step = [](const rd::Field<rd::vec2>& at, const rd::Field<rd::vec2>& by) { at[0] += by[0]; };
  const rd::Kernel measure = [](const rd::Field<rd::vec2>& at, const rd::Field<float, 0>& sum) { sum() += at[0].x(); };
#include "autodiff_1.inc"
  EXPECT_EQ(slope[0], 1000);
}

TEST_F(Manual, Tensors) {
#include "tensors_1.inc"
  EXPECT_NEAR(std::accumulate(y.begin(), y.end(), 0.0), 1024, 0.1);
}

TEST_F(Manual, Learning) {
  const rd::Tensor images = rd::tensor::randn(device, {2, 784});
  const rd::Tensor labels(device, {2}, std::vector<std::int64_t>{3, 5});
#include "learning_1.inc"
  EXPECT_GT(loss.to_vector<float>()[0], 0);
}

TEST_F(Manual, Blocks) {
  constexpr int rows = 32;
  constexpr int columns = 16;
  const rd::Field<float, 2> x(device, {rows, columns});
  const rd::Field<float, 2> out(device, {columns, rows});
  x.set({20, 3}, 7);
  rd::Kernel(device, [&] {
#include "simt_1.inc"
  })();
  EXPECT_EQ(out.get({3, 20}), 7);
}

TEST_F(Manual, SparseFields) {
  using namespace rd::levels;
#include "sparse_1.inc"
  heat.set({100, 200, 300}, 1);
  blocks.deactivate_all();
  EXPECT_EQ(heat.get({100, 200, 300}), 0);
}

TEST_F(Manual, QuantisedFields) {
#include "quantised_1.inc"
  age.set({0}, 64);
  EXPECT_EQ(age.get({0}), -64);
}

TEST_F(Manual, Meshes) {
  const std::vector<std::array<int, 3>> triangles{{0, 1, 2}};
  const std::vector<rd::vec3> points{{3, 0, 0}, {0, 3, 0}, {0, 0, 3}};
#include "meshes_1.inc"
  smooth();
  EXPECT_FLOAT_EQ(x.to_vector()[0][1], 1);
}

TEST_F(Manual, Solvers) {
#include "libraries_1.inc"
  EXPECT_TRUE(result.converged);
  EXPECT_NEAR(x.get({0}), n / 2.0, 1e-3);
}

TEST_F(Manual, ChoosingAVulkanDevice) {
  try {
#include "vulkan_1.inc"
    EXPECT_EQ(device.arch(), rd::Arch::vulkan);
  } catch (const rd::Error& error) {
    EXPECT_THAT(error.what(), testing::AnyOf(testing::HasSubstr("radeon"), testing::HasSubstr("no Vulkan")));
  }
}

TEST_F(Manual, Interrupts) {
  const rd::Field<int> x(device, {1});
  const rd::Kernel add_one = [](const rd::Field<int>& cells) { cells[0] += 1; };
  const auto step = [&](const rd::Field<int>& cells) {
    add_one(cells);
    std::raise(SIGINT);
  };
#include "limits_1.inc"
  std::signal(SIGINT, SIG_DFL);
  EXPECT_EQ(x.get({0}), 1);
}

TEST_F(Manual, Deploying) {
  const rd::Kernel saxpy(device, [](const rd::Value<float>& a, const rd::Array<float>& x, const rd::Array<float>& y) {
    rd::parallel_for(y, [&](const Int& i) { y[i] += a * x[i]; });
  });
  std::vector<float> x(3, 1);
  std::vector<float> y(3, 1);
#include "deploying_1.inc"
#include "deploying_2.inc"
  std::filesystem::remove("saxpy.raddle");
  EXPECT_THAT(y, Each(3));
}

#ifdef RADDLE_HAS_MPI
TEST_F(Manual, Ranks) {
#include "devices_1.inc"
  from.fill(1);
  domain.overlap({from}, [&](const rd::Box& box) { blur(rd::corner<2>(box.begin), rd::corner<2>(box.end)); });
  EXPECT_EQ(domain.reduce(to) - total, n * n);
}
#endif

}  // namespace manual
