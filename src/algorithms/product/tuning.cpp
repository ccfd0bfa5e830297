// Trials run on a bare product of the same size and layout, so one choice serves every epilogue.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "algorithms/library_kernel.h"
#include "algorithms/product/product.h"
#include "driver/choices.h"
#include "driver/device_state.h"
#include "driver/route.h"
#include "lib/statements.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;

bool deserves_trials(const Device& device, const ProductSize& size) {
  constexpr double least_products = 1 << 30;
  // The operands may be views of much less memory than their trials would take.
  constexpr double most_cells = 1 << 28;
  const auto [batches, rows, columns, depth] =
      std::array<double, 4>{static_cast<double>(size.batches), static_cast<double>(size.rows),
                            static_cast<double>(size.columns), static_cast<double>(size.depth)};
  if (batches * (((rows + columns) * depth) + (rows * columns)) > most_cells) return false;
  if (device.arch() == Arch::interpreter || driver::Route::of(device.state()).recording != nullptr) return false;
  return device.options().autotune || (is_gpu(device) && batches * rows * columns * depth >= least_products);
}

Program trial_of(const Device& device, Product product, const Tiling& tiling) {
  Trace trace(device, "product_trial");
  const auto array = [&](Scalar scalar, std::initializer_list<std::int64_t> extents) {
    return trace.capture(View::allocate(device, {scalar}, extents)).with(Bounds::unchecked);
  };
  for (const auto& [factor, extent] : {std::pair(&product.left, product.rows), {&product.right, product.columns}}) {
    const bool along = factor->runs_along_depth;
    const lang::ArrayRef cells =
        array(product.input, {product.batches, along ? extent : product.depth, along ? product.depth : extent});
    factor->load = [=](const Expr& batch, const Expr& outer, const Expr& depth) {
      return lib::at(cells, {batch, along ? outer : depth, along ? depth : outer}).load();
    };
  }
  const lang::ArrayRef result = array(product.input, {product.batches, product.rows, product.columns});
  product.store = [&](const Expr& batch, const Expr& row, const Expr& column, const Expr& sum) {
    lib::at(result, {batch, row, column}).store(lang::cast(sum, product.input));
  };
  product.allocate = [&](Scalar scalar, std::int64_t size) { return array(scalar, {size}); };
  trace_product(product, tiling);
  return trace.finish();
}

double least_seconds(const Device& device, const Program& trial) {
  // The first also compiles.
  constexpr int runs = 4;
  double least = std::numeric_limits<double>::infinity();
  for (int run = 0; run < runs; ++run) {
    least = std::min(least, runtime::seconds_taken([&] {
                       trial.launch({});
                       device.state().backend->synchronise();
                     }));
  }
  return least;
}

}  // namespace

Tiling best_tiling(const Device& device, const Product& product) {
  const std::vector<Tiling> tilings = tilings_for(device, product);
  if (tilings.size() == 1 || !deserves_trials(device, product)) return tilings.front();
  const std::string question = fmt::format("product {} {} {} {} {} {} {} {:x}", name(product.input), product.batches,
                                           product.rows, product.columns, product.depth, product.left.runs_along_depth,
                                           product.right.runs_along_depth, device.capabilities().missing);
  const driver::Choices best = driver::remembered(device.state(), question, [&] {
    std::vector<double> seconds(tilings.size());
    std::ranges::transform(tilings, seconds.begin(), [&](const Tiling& tiling) {
      return least_seconds(device, trial_of(device, product, tiling));
    });
    return driver::Choices{std::ranges::min_element(seconds) - seconds.begin()};
  });
  return tilings.at(best.front());
}

}  // namespace raddle::algorithms
