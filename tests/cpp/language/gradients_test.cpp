#include <gmock/gmock.h>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::ElementsAre;
using testing::HasSubstr;

struct Spring {
  float stretch = 0;
  int coils = 0;
};
RADDLE_STRUCT(Spring, stretch, coils);

/// The loss is the sum of the fourth powers, by squaring in place.
struct Powers {
  explicit Powers(const Device& device) : x(device, {3}), loss(device) {
    for (const Derivative kind : {Derivative::gradient, Derivative::dual}) {
      x.with(kind);
      loss.with(kind);
    }
    reset();
  }
  void reset() const { x.copy_from(std::array{1.F, 2.F, -3.F}); }
  void operator()() const {
    square(x);
    square(x);
    total(x, loss);
  }

  Field<float> x;
  Field<float, 0> loss;
  Kernel<void(Array<float>)> square = [](const Array<float>& a) {
    parallel_for(a, [&](const Int& i) { a[i] *= a[i]; });
  };
  Kernel<void(Field<float>, Field<float, 0>)> total = [](const Field<float>& a, const Field<float, 0>& sum) {
    parallel_for(a, [&](const Int& i) { sum() += a[i]; });
  };
};

TEST_P(Language, DerivativesThroughASparseField) {
  const Device device = exact_device();
  const Powers powers(device);
  const auto [grid] = sparse<1, float>(device, {levels::pointer({8}), levels::dense({2})});
  grid.with(Derivative::gradient);
  const Kernel step = [](const Field<float>& x, const Field<float>& cells, const Field<float, 0>& loss) {
    Level(cells).parent().deactivate_all();
    parallel_for(x, [&](const Int& i) { cells[5 * i] += x[i]; });
    parallel_for(cells, [&](const Int& i) {
      cells[i] *= cells[i];
      loss() += cells[i];
    });
  };
  differentiate(powers.loss, [&] {
    for (int turn = 0; turn < 2; ++turn) step(powers.x, grid, powers.loss);
  });
  EXPECT_THAT(powers.x.grad().to_vector(), ElementsAre(4, 8, -12));
  EXPECT_EQ(grid.get({10}), 9);
}

TEST_P(Language, DerivativesOfUpdatesInPlace) {
  const Powers powers(exact_device());
  for (const bool checkpointing : {false, true}) {
    differentiate(powers.loss, powers, {.checkpointing = checkpointing, .validation = true});
    EXPECT_THAT(powers.x.to_vector(), ElementsAre(1, 16, 81));
    EXPECT_THAT(powers.x.grad().to_vector(), ElementsAre(4, 32, -108));
    powers.reset();
  }
  const std::array direction{1.0, 0.5, 0.0};
  {
    const ForwardMode mode(powers.x, direction);
    powers();
  }
  EXPECT_EQ(powers.loss.dual().get(), 20);
  powers.reset();
  EXPECT_THAT(hessian_times(powers.loss, powers.x, direction, powers).to_vector(), ElementsAre(12, 24, 0));
}

TEST_P(Language, AStoppedTapeRunsBackwardsAfterOtherWork) {
  const Powers powers(exact_device());
  Tape tape(powers.loss);
  powers();
  tape.stop();
  powers.x.fill(7);
  for (int turn = 0; turn < 2; ++turn) {
    clear_derivatives(*powers.x.view().device(), Derivative::gradient);
    tape.backward();
    EXPECT_THAT(powers.x.grad().to_vector(), ElementsAre(4, 32, -108));
    EXPECT_EQ(powers.x.get({0}), 7);
  }
}

TEST_P(Language, GradientsCanBeStoppedReplacedAndRunByHand) {
  const Device device = exact_device();
  const auto springs = Field<Spring>(device, {2}).with(Derivative::gradient);
  const auto loss = Field<float, 0>(device).with(Derivative::gradient);
  springs.fill({3, 5});
  const Kernel energy(device, [&] {
    parallel_for(springs, [&](const Int& i) {
      loss() += springs[i].coils * springs[i].stretch * stop_grad(springs[i].stretch);
      stop_grad(springs);
      loss() += springs[i].stretch;
    });
  });
  differentiate(loss, [&] {
    without_gradient(device, energy);
    with_gradient(device, energy, [&] {
      energy.grad();
      energy.grad();
    });
  });
  EXPECT_EQ(loss.get(), 192);
  EXPECT_THAT(springs.stretch.grad().to_vector(), ElementsAre(30, 30));
}

TEST_P(Language, AMissingGradientIsNamed) {
  std::string warning;
  const Device device =
      GetParam().open({.on_warning = [&](const std::string& message, const auto&) { warning = message; }});
  const Powers powers(device);
  const Field<float> middle(device, {3});
  set_name(middle.view(), "middle");
  differentiate(powers.loss, [&] {
    middle.view().assign(powers.x.view());
    powers.total(middle, powers.loss);
  });
  EXPECT_THAT(warning, HasSubstr("stops at the field 'middle'"));
}

TEST_P(Language, ATapeRefusesToLoseBorrowedMemoryToAnotherDevice) {
  Powers powers(exact_device());
  std::array cells{3.F};
  std::array gradients{0.F};
  const auto borrow = [](std::array<float, 1>& memory) {
    return View::borrow(memory.data(), {Scalar::f32}, std::array<std::int64_t, 1>{1}, std::array<std::int64_t, 1>{4},
                        true);
  };
  const Field<float> x(borrow(cells));
  set_derivative(x.view(), Derivative::gradient, borrow(gradients));
  const Kernel elsewhere(Device(Arch::cpu), [](const Array<float>& a) { a[0] *= 3; });
  {
    const Tape tape(powers.loss);
    EXPECT_THAT([&] { elsewhere(x); }, testing::ThrowsMessage<Error>(HasSubstr("launch on another device")));
  }
  elsewhere(x);
  EXPECT_EQ(cells[0], 9);
}

}  // namespace
}  // namespace raddle::test
