// A random kernel is launched twice, as a map from all its floats to all its floats. Finite differences on the
// interpreter check each scalar of a product of its Jacobian, and that product checks both modes on each back end.
#include <numeric>

#include "driver/reals.h"
#include "fuzz/random_kernel.h"
#include "raddle/driver/forward_mode.h"
#include "raddle/driver/tape.h"
#include "support/back_ends.h"

namespace raddle::fuzz {
namespace {

using Reals = std::vector<double>;

DeviceOptions options_for(std::uint64_t seed) {
  return {.fast_math = seed % 2 == 0,
          .random_seed = seed,
          .threads = 1 + static_cast<int>(seed % 3),
          .on_warning = [](const auto&, const auto&) {}};
}

/// Each can be run once, since a device's random numbers move on.
class Map {
 public:
  Map(const Device& device, std::uint64_t seed) : device_(device), kernel_(device, seed, Flavour::smooth), seed_(seed) {
    std::ranges::copy_if(kernel_.allocations(), std::back_inserter(views_),
                         [](const View& view) { return is_float(view.element_type().scalar); });
    Dice dice(~seed);
    for (std::size_t count = read(views_).size(); count > 0; --count) {
      direction.push_back(dice.real());
      weights.push_back(dice.real());
    }
  }

  Reals value_at(double step) {
    Reals start = read(views_);
    for (std::size_t k = 0; k < start.size(); ++k) start[k] += step * direction[k];
    write(views_, start);
    launch();
    return read(views_);
  }

  /// The Jacobian times the direction.
  Reals forwards() {
    const std::vector<View> duals = add(Derivative::dual);
    write(duals, direction);
    const ForwardMode mode(device_);
    launch();
    return read(duals);
  }

  /// The weights times the Jacobian.
  Reals backwards() {
    const std::vector<View> gradients = add(Derivative::gradient);
    Tape tape(device_, {.checkpointing = seed_ % 5 == 0});
    launch();
    // The tape must save whatever the adjoints read, and put this back at the end. The empty rule lets gradients by.
    with_gradient(device_, [&] { write(views_, direction); }, [] {});
    write(gradients, weights);
    tape.backward();
    EXPECT_TRUE(read(views_) == direction);
    return read(gradients);
  }

  Reals direction;
  Reals weights;

 private:
  void launch() const {
    for (int turn = 0; turn < 2; ++turn) std::ignore = kernel_.run();
  }

  std::vector<View> add(Derivative kind) {
    std::vector<View> added;
    for (const View& view : views_) {
      add_derivative(view, kind);
      added.push_back(derivative(view, kind));
    }
    return added;
  }

  static Reals read(const std::vector<View>& views) {
    Reals all;
    for (const View& view : views) std::ranges::copy(driver::read_reals(view), std::back_inserter(all));
    return all;
  }

  static void write(const std::vector<View>& views, std::span<const double> all) {
    for (const View& view : views) {
      driver::write_reals(view, all.first(driver::scalar_count_of(view)));
      all = all.subspan(driver::scalar_count_of(view));
    }
  }

  Device device_;
  RandomKernel kernel_;
  std::uint64_t seed_;
  std::vector<View> views_;
};

Map interpreted(std::uint64_t seed) { return {Device(Arch::interpreter, options_for(seed)), seed}; }

bool is_tame(const Reals& reals) {
  return std::ranges::all_of(reals, [](double x) { return std::abs(x) < 1e7; });
}

/// The interpreter's product, unless the kernel blows up or rightly has no derivative.
std::optional<Reals> reference(std::uint64_t seed) {
  try {
    Reals product = interpreted(seed).forwards();
    return is_tame(product) && is_tame(interpreted(seed).value_at(0)) ? std::optional(std::move(product))
                                                                      : std::nullopt;
  } catch (const Error& error) {
    if (!error.message().starts_with("cannot differentiate") || error.message().find("atomic") == std::string::npos)
      throw;
    return std::nullopt;
  }
}

/// Runs `check` on the kernels that have a reference, which must be most.
void for_each_smooth_kernel(std::uint64_t count, const std::function<std::string(std::uint64_t, const Reals&)>& check) {
  int tried = 0;
  int checked = 0;
  const auto check_seed = [&](std::uint64_t seed) {
    const std::optional<Reals> product = reference(seed);
    ++tried;
    checked += product ? 1 : 0;
    return product ? check(seed, *product) : "";
  };
  for_each_seed(count, check_seed, Flavour::smooth);
  EXPECT_GE(3 * checked, 2 * tried);
}

TEST(RandomKernels, HaveTheSlopesThatFiniteDifferencesFind) {
  std::int64_t compared = 0;
  std::int64_t skipped = 0;
  for_each_smooth_kernel(40, [&](std::uint64_t seed, const Reals& product) -> std::string {
    constexpr double step = 1e-7;
    const Reals below = interpreted(seed).value_at(-step);
    const Reals middle = interpreted(seed).value_at(0);
    const Reals above = interpreted(seed).value_at(step);
    for (std::size_t k = 0; k < product.size(); ++k) {
      const double left = (middle[k] - below[k]) / step;
      const double right = (above[k] - middle[k]) / step;
      const double tolerance = 1e-3 * (1 + std::abs(left) + (1e-4 * std::abs(middle[k])));
      const bool is_at_kink = std::abs(left - right) > tolerance;
      ++(is_at_kink ? skipped : compared);
      if (is_at_kink || std::abs(product[k] - std::midpoint(left, right)) <= tolerance) continue;
      return fmt::format("the dual of scalar {} is {}, not {}", k, product[k], std::midpoint(left, right));
    }
    return "";
  });
  EXPECT_GT(compared, 100 * skipped);
}

class GradientFuzz : public test::BackEndTest {};

TEST_P(GradientFuzz, BothModesAgreeWithTheInterpreter) {
  if (lacks(Feature::float64)) GTEST_SKIP() << "this device has no f64";
  const bool is_slow = GetParam().arch == Arch::vulkan || GetParam().is_simulated;
  for_each_smooth_kernel(is_slow ? 6 : 20, [&](std::uint64_t seed, const Reals& product) -> std::string {
    const Reals duals = Map(GetParam().open(options_for(seed)), seed).forwards();
    for (std::size_t k = 0; k < product.size(); ++k) {
      if (std::abs(duals[k] - product[k]) <= 1e-6 * (1 + std::abs(product[k]))) continue;
      return fmt::format("the dual of scalar {} is {}, not {}", k, duals[k], product[k]);
    }

    Map map(GetParam().open(options_for(seed)), seed);
    Reals gradients;
    try {
      gradients = map.backwards();
    } catch (const Error& error) {
      // Checkpointing rightly refuses tickets.
      return error.message().starts_with("a tape that runs its steps again") ? "" : error.what();
    }
    const double found = std::inner_product(gradients.begin(), gradients.end(), map.direction.begin(), 0.0);
    const double expected = std::inner_product(product.begin(), product.end(), map.weights.begin(), 0.0);
    const double size = std::sqrt(std::inner_product(product.begin(), product.end(), product.begin(), 1.0));
    if (std::abs(found - expected) <= 1e-7 * size) return "";
    return fmt::format("reverse mode gives a slope of {}, not {}", found, expected);
  });
}

RADDLE_TEST_ON(GradientFuzz, test::all_back_ends());

}  // namespace
}  // namespace raddle::fuzz
